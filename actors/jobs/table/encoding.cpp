#include "actors/jobs/table/encoding.hpp"

#include <cmath>

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"

namespace actorflow {
namespace {

struct EncodedWidths {
  int64_t values = 0;
  int64_t marks = 0;
  int64_t ids = 0;
  int64_t keys = 0;
};

EncodedWidths widths_of(const std::vector<FeatureEncoding>& features) {
  EncodedWidths widths;
  for (const FeatureEncoding& feature : features) {
    if (feature.column.role == ColumnRole::categorical) widths.ids += feature.column.width;
    if (feature.column.role == ColumnRole::key) widths.keys += feature.column.width;
    for (const NumericEncoding& number : feature.numbers) {
      ++widths.values;
      widths.marks += number.scale.marks_missing ? 1 : 0;
    }
  }
  return widths;
}

CategoricalEncoding fit_categories(const ColumnProfile& profile) {
  const std::vector<Category> found = profile.categories.commonest();
  // Among many, a category with few rows would only let the model learn those by heart.
  const int64_t least_count = found.size() > 100 ? 3 : 1;
  const auto common = std::ranges::count_if(
      found, [&](const Category& category) { return category.count >= least_count; });
  return {Vocabulary{texts_of(found)}, static_cast<int32_t>(common), profile.missing_texts > 0};
}

void count_unseen(const std::string& text, const Vocabulary& seen, UnseenValues::Column& column) {
  if (column.count++ == 0) column.example = text;
  if (!column.resembles.empty()) return;
  if (const std::string* similar = seen.resembling(text)) column = {column.count, text, *similar};
}

/// Counted from the column's first.
int32_t id_of(const std::string& text, const FeatureEncoding& feature, UnseenValues* unseen) {
  const CategoricalEncoding& categories = feature.categories;
  if (text.empty()) {
    if (!categories.has_missing && unseen != nullptr) ++unseen->missing[feature.column.name];
    return categories.has_missing ? 1 : 0;
  }
  const std::optional<int32_t> number = categories.seen.find(text);
  if (!number && unseen != nullptr)
    count_unseen(text, categories.seen, unseen->columns[feature.column.name]);
  return number && *number < categories.common ? CategoricalEncoding::reserved_ids + *number : 0;
}

Tensor encode_numbers(const std::vector<FeatureEncoding>& features, const Tensors& raw,
                      const EncodedWidths& widths, UnseenValues* unseen) {
  const int64_t rows = raw[0].shape()[0];
  const int64_t stride = widths.values + widths.marks;
  Tensor encoded = Tensor::uninitialized(DType::float32, {rows, stride});
  const auto cells = encoded.mutable_values<float>();
  int64_t value_place = 0;
  int64_t mark_place = widths.values;
  for (size_t c = 0; c < features.size(); ++c) {
    const int64_t width = std::ssize(features[c].numbers);
    for (int64_t i = 0; i < width; ++i, ++value_place) {
      const NumberScale& scale = features[c].numbers[i].scale;
      const auto values = raw[c].values<double>();
      int64_t missing = 0;
      for (int64_t row = 0; row < rows; ++row) {
        const double value = values[row * width + i];
        const int is_missing = std::isnan(value) ? 1 : 0;
        cells[row * stride + value_place] = scale(value);
        if (scale.marks_missing) cells[row * stride + mark_place] = static_cast<float>(is_missing);
        missing += is_missing;
      }
      if (scale.marks_missing) {
        ++mark_place;
      } else if (missing > 0 && unseen != nullptr) {
        unseen->missing[features[c].column.name] += missing;
      }
    }
  }
  return encoded;
}

Tensor encode_categories(const std::vector<FeatureEncoding>& features, const Tensors& raw,
                         int64_t stride, UnseenValues* unseen) {
  const int64_t rows = raw[0].shape()[0];
  Tensor encoded = Tensor::uninitialized(DType::int32, {rows, stride});
  const auto cells = encoded.mutable_values<int32_t>();
  int64_t place = 0;
  int32_t first_id = 0;
  for (size_t c = 0; c < features.size(); ++c) {
    const FeatureEncoding& feature = features[c];
    if (feature.column.role != ColumnRole::categorical) continue;
    const int64_t width = feature.column.width;
    const auto texts = raw[c].values<std::string>();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = 0; i < width; ++i)
        cells[row * stride + place + i] = first_id + id_of(texts[row * width + i], feature, unseen);
    }
    place += width;
    first_id += feature.categories.id_count();
  }
  return encoded;
}

Tensor encode_keys(const std::vector<FeatureEncoding>& features, const Tensors& raw,
                   int64_t stride) {
  const int64_t rows = raw[0].shape()[0];
  Tensor encoded{DType::string, {rows, stride}};
  const auto cells = encoded.mutable_values<std::string>();
  int64_t place = 0;
  for (size_t c = 0; c < features.size(); ++c) {
    if (features[c].column.role != ColumnRole::key) continue;
    const int64_t width = features[c].column.width;
    const std::string prefix = std::to_string(c) + ':';
    const auto texts = raw[c].values<std::string>();
    for (int64_t cell = 0; cell < rows * width; ++cell)
      cells[cell / width * stride + place + cell % width] = prefix + texts[cell];
    place += width;
  }
  return encoded;
}

}  // namespace

TableEncoding TableEncoding::declare(const TableSpec& spec) {
  TableEncoding encoding{spec.description(), {.label = spec.label().name}, spec.reading.missing};
  for (const ColumnSpec& column : spec.columns) encoding.layout.names.push_back(column.name);
  for (const ColumnSpec& column : spec.features()) {
    FeatureEncoding& feature = encoding.features.emplace_back(FeatureEncoding{column});
    feature.categories.has_missing = true;
    if (column.role == ColumnRole::numeric)
      feature.numbers.assign(column.width, {{.unit = 1, .marks_missing = true}, {}});
  }
  encoding.label = {spec.label().name, spec.task, Vocabulary{spec.classes}};
  return encoding;
}

TableEncoding TableEncoding::fit(const TableSpec& spec, int threads) {
  TableEncoding encoding{spec.description(), TableLayout::of(spec), spec.reading.missing};
  for (const ColumnSpec& column : spec.features()) encoding.features.push_back({column});
  std::vector<TableColumn> columns = encoding.raw_columns();
  columns.push_back(
      {spec.label().name, spec.task == TableTask::regression ? DType::float64 : DType::string});
  const Files files{spec.train};
  const TableProfile profile = profile_table(
      encoding.layout.read(files, columns, spec.reading, {.label = spec.label().name}),
      spec.max_categories, threads);
  require(profile.rows > 0, "{} has no row with a value for the label {}", files.description(),
          quote_value(spec.label().name));
  encoding.label = LabelEncoding::fit(spec, profile.columns.back());
  for (size_t c = 0; c < encoding.features.size(); ++c) {
    FeatureEncoding& feature = encoding.features[c];
    feature.categories = feature.column.role == ColumnRole::key
                             ? CategoricalEncoding{.has_missing = true}
                             : fit_categories(profile.columns[c]);
    for (const NumberProfile& values : profile.columns[c].numbers) {
      const bool is_first = feature.numbers.empty();
      feature.least = is_first ? values.least : std::min(feature.least, values.least);
      feature.most = is_first ? values.most : std::max(feature.most, values.most);
      const NumberScale scale = NumberScale::fit(values);
      feature.numbers.push_back({scale, scale.bin_edges(values, spec.bins)});
    }
  }
  return encoding;
}

std::vector<TableColumn> TableEncoding::raw_columns() const {
  std::vector<TableColumn> columns;
  for (const FeatureEncoding& feature : features) columns.push_back(raw_column(feature.column));
  return columns;
}

std::vector<std::string> TableEncoding::optional_columns() const {
  std::vector<std::string> names;
  for (const FeatureEncoding& feature : features) {
    const bool was_missing = feature.numbers.empty() ? feature.categories.has_missing
                                                     : feature.numbers[0].scale.marks_missing;
    if (was_missing) names.push_back(feature.column.name);
  }
  return names;
}

Components TableEncoding::encoded_components() const {
  const EncodedWidths widths = widths_of(features);
  Components components;
  if (widths.values > 0)
    components.push_back({"numbers", {DType::float32, {any, widths.values + widths.marks}}});
  if (widths.ids > 0) components.push_back({"categories", {DType::int32, {any, widths.ids}}});
  if (widths.keys > 0) components.push_back({"keys", {DType::string, {any, widths.keys}}});
  return components;
}

Tensors TableEncoding::encode(const Tensors& raw, UnseenValues* unseen) const {
  const EncodedWidths widths = widths_of(features);
  Tensors encoded;
  if (widths.values > 0) encoded.push_back(encode_numbers(features, raw, widths, unseen));
  if (widths.ids > 0) encoded.push_back(encode_categories(features, raw, widths.ids, unseen));
  if (widths.keys > 0) encoded.push_back(encode_keys(features, raw, widths.keys));
  return encoded;
}

void UnseenValues::add(const UnseenValues& later) {
  for (const auto& [name, count] : later.missing) missing[name] += count;
  for (const auto& [name, more] : later.columns) {
    Column& column = columns[name];
    const int64_t count = column.count + more.count;
    if (column.count == 0 || (column.resembles.empty() && !more.resembles.empty())) column = more;
    column.count = count;
  }
}

std::vector<std::string> UnseenValues::describe(std::string_view source) const {
  std::vector<std::string> sentences;
  for (const auto& [name, column] : columns) {
    std::string text = fmt::format(
        "{} has {} value{} of unseen categories in column {}, such as {}", source, column.count,
        column.count == 1 ? "" : "s", quote_value(name), quote_value(column.example));
    if (!column.resembles.empty()) {
      text +=
          fmt::format(", which differs from the known {} only by {}", quote_value(column.resembles),
                      describe_difference(column.example, column.resembles));
    }
    sentences.push_back(std::move(text));
  }
  for (const auto& [name, count] : missing) {
    sentences.push_back(fmt::format("{} lacks {} value{} in column {}, which no training row did",
                                    source, count, count == 1 ? "" : "s", quote_value(name)));
  }
  return sentences;
}

}  // namespace actorflow
