#include "actors/jobs/table/doubts.hpp"

#include <cmath>

#include "actors/jobs/examples.hpp"
#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

constexpr int64_t most_sampled_rows = 1000;

/// A value, if most are further from the training range than that is wide.
std::optional<double> far_outside(const FeatureEncoding& feature, std::span<const double> values) {
  const double width = feature.most - feature.least;
  std::optional<double> example;
  int64_t lead = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    const bool is_far = value < feature.least - width || value > feature.most + width;
    if (is_far && !example) example = value;
    lead += is_far ? 1 : -1;
  }
  return width > 0 && lead > 0 ? example : std::nullopt;
}

std::optional<Tensors> first_rows(const TableEncoding& encoding, const Files& files,
                                  const TableOptions& options, const TableHints& hints) {
  try {
    const Dataset rows = encoding.layout.read(files, encoding.raw_columns(), options, hints);
    const int64_t count = std::min<int64_t>(scan_batch_size(rows), most_sampled_rows);
    return rows.take(count).batch(count).iterator({.threads = 1}).next();
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void report_doubts(const TableEncoding& encoding, const Files& files, TableOptions options,
                   const TableHints& hints) {
  if (!hints.on_doubt) return;
  options.read.shuffle_files = false;
  const std::optional<Tensors> sample = first_rows(encoding, files, options, hints);
  if (!sample) return;
  for (size_t c = 0; c < encoding.features.size(); ++c) {
    const FeatureEncoding& feature = encoding.features[c];
    if (feature.column.role != ColumnRole::numeric) continue;
    const std::optional<double> example = far_outside(feature, (*sample)[c].values<double>());
    if (!example) continue;
    hints.on_doubt(fmt::format(
        "{} begins with values in column {}, such as {:.7g}, that are mostly far outside the "
        "{:.7g} "
        "to {:.7g} of training. Check the order of its columns, their units and the decimal mark",
        files.description(), quote_value(feature.column.name), *example, feature.least,
        feature.most));
  }
}

}  // namespace actorflow
