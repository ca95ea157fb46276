// A table's encoding in a checkpoint's metadata, under "table/".
#include "actors/jobs/table/encoding.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int64_t version = 1;
constexpr size_t scale_fields = 4;

using Texts = std::vector<std::string>;
using Numbers = std::vector<double>;

/// A number's entry is the fields of its scale, and then its bin edges.
void store_feature(const FeatureEncoding& feature, const std::string& prefix, Attrs& metadata) {
  metadata.set(prefix + "name", feature.column.name);
  metadata.set(prefix + "width", feature.column.width);
  if (feature.column.role == ColumnRole::key) {
    metadata.set(prefix + "is_key", true);
  } else if (feature.column.role == ColumnRole::categorical) {
    metadata.set(prefix + "seen", feature.categories.seen.words());
    metadata.set(prefix + "common", int64_t{feature.categories.common});
    metadata.set(prefix + "has_missing", feature.categories.has_missing);
  } else if (feature.least < feature.most) {
    metadata.set(prefix + "range", Numbers{feature.least, feature.most});
  }
  for (size_t i = 0; i < feature.numbers.size(); ++i) {
    const auto& [scale, edges] = feature.numbers[i];
    Numbers entry{scale.unit, scale.center, scale.spread, scale.marks_missing ? 1.0 : 0.0};
    entry.insert(entry.end(), edges.begin(), edges.end());
    metadata.set(prefix + std::to_string(i), std::move(entry));
  }
}

FeatureEncoding restore_feature(const std::string& prefix, const Attrs& metadata) {
  FeatureEncoding feature{{metadata.get<std::string>(prefix + "name"), ColumnRole::numeric,
                           metadata.get<int64_t>(prefix + "width")}};
  if (metadata.contains(prefix + "is_key")) {
    feature.column.role = ColumnRole::key;
    feature.categories.has_missing = true;
    return feature;
  }
  if (metadata.contains(prefix + "seen")) {
    feature.column.role = ColumnRole::categorical;
    feature.categories = {Vocabulary{metadata.get<Texts>(prefix + "seen")},
                          static_cast<int32_t>(metadata.get<int64_t>(prefix + "common")),
                          metadata.get<bool>(prefix + "has_missing")};
    return feature;
  }
  if (metadata.contains(prefix + "range")) {
    const auto& range = metadata.get<Numbers>(prefix + "range");
    feature.least = range.at(0);
    feature.most = range.at(1);
  }
  for (int64_t i = 0; i < feature.column.width; ++i) {
    const auto& entry = metadata.get<Numbers>(prefix + std::to_string(i));
    const NumberScale scale{entry.at(0), entry.at(1), entry.at(2), entry.at(3) != 0};
    feature.numbers.push_back({scale, {entry.begin() + scale_fields, entry.end()}});
  }
  return feature;
}

std::string prefix_of(size_t feature) { return fmt::format("table/feature/{}/", feature); }

}  // namespace

void TableEncoding::store(Attrs& metadata) const {
  metadata.set("table/version", version);
  metadata.set("table/description", description);
  metadata.set("table/names", layout.names);
  if (layout.decimal_commas_between)
    metadata.set("table/decimal_commas_between", std::string(1, *layout.decimal_commas_between));
  if (missing) metadata.set("table/missing", *missing);
  metadata.set("table/label/name", label.name);
  metadata.set("table/label/task", static_cast<int64_t>(label.task));
  metadata.set("table/label/classes", label.classes.words());
  metadata.set("table/label/center", label.center);
  metadata.set("table/label/spread", label.spread);
  for (size_t i = 0; i < features.size(); ++i) store_feature(features[i], prefix_of(i), metadata);
}

std::optional<TableEncoding> TableEncoding::restore(const Attrs& metadata) {
  if (!metadata.contains("table/version")) return std::nullopt;
  if (const auto stored = metadata.get<int64_t>("table/version"); stored != version) {
    fail(ErrorCode::unimplemented,
         "the checkpoint's table transforms are of version {}, but this release reads version {}",
         stored, version);
  }
  TableEncoding encoding{metadata.get<std::string>("table/description")};
  encoding.label = {metadata.get<std::string>("table/label/name"),
                    static_cast<TableTask>(metadata.get<int64_t>("table/label/task")),
                    Vocabulary{metadata.get<Texts>("table/label/classes")},
                    metadata.get<double>("table/label/center"),
                    metadata.get<double>("table/label/spread")};
  encoding.layout = {metadata.get<Texts>("table/names"), encoding.label.name};
  if (metadata.contains("table/decimal_commas_between"))
    encoding.layout.decimal_commas_between =
        metadata.get<std::string>("table/decimal_commas_between")[0];
  if (metadata.contains("table/missing")) encoding.missing = metadata.get<Texts>("table/missing");
  for (size_t i = 0; metadata.contains(prefix_of(i) + "name"); ++i)
    encoding.features.push_back(restore_feature(prefix_of(i), metadata));
  return encoding;
}

}  // namespace actorflow
