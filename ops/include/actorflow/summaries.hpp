// Ops whose output, a string, is for `EventWriter::add`.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

Output scalar_summary(std::string_view tag, const Output& value);
Output histogram_summary(std::string_view tag, const Output& values);
/// The first `most` of [count, height, width, 1, 3 or 4]. Any dtype but uint8 is scaled to fit.
Output image_summary(std::string_view tag, const Output& images, int64_t most = 3);
Output merge_summaries(const Outputs& summaries);

}  // namespace actorflow
