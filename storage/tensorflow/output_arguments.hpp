// In a function, TensorFlow refers to an output as "node:argument:index", so finding its port takes
// the op's list of output arguments.
#pragma once

#include <optional>

#include <actorflow/graph_def.hpp>

namespace actorflow::tensorflow {

/// Where an output argument of `node` begins. Nothing if its op is not known to have several, and
/// throws if it is, but has none of this name.
std::optional<int64_t> first_port(const NodeDef& node, std::string_view argument);

}  // namespace actorflow::tensorflow
