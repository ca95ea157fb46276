#include "storage/tools/payloads.hpp"

#include <charconv>
#include <cmath>

#include "schema/fail.hpp"
#include "storage/tables/json_table.hpp"
#include "storage/tools/data_source.hpp"

namespace actorflow {
namespace {

/// No float is exactly 0.1, but one prints as that, and so has lost nothing that was written.
bool keeps_digits(float narrow, double wide) {
  if (narrow == wide || std::isnan(wide)) return true;
  std::array<char, 32> text{};
  double printed = 0;
  std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), narrow).ptr, printed);
  return printed == wide;
}

DType kind_for(DType dtype) {
  require(!is_complex(dtype), "a tf.Example cannot hold {} values", dtype);
  if (dtype == DType::string) return dtype;
  return is_floating(dtype) ? DType::float32 : DType::int64;
}

TableColumn column_for(const ColumnSurvey& survey, std::optional<DType> chosen) {
  if (chosen)
    return {
        .name = survey.name, .dtype = *chosen, .width = std::max<int64_t>(survey.most_width, 1)};
  return infer_column(survey);
}

}  // namespace

Payloads::Payloads(const Files& files, const DataOptions& options)
    : format_{format_of(files, options)}, missing_{options.table} {
  if (format_ == DataFormat::table) {
    dataset_ = open_table_rows(files, options);
    return;
  }
  dataset_ = read_records(files, format_, options.table.read);
  const Component& component = dataset_->components().front();
  features_.push_back({component.name, kind_for(component.type.dtype)});
}

Dataset Payloads::open_table_rows(const Files& files, const DataOptions& options) {
  const TableSurvey table = survey_table(files, options.table, {.stop = options.stop});
  const std::vector<std::optional<DType>> chosen = chosen_dtypes(files, table, options);
  require(!table.columns.empty(), "{} has no columns", files.description());
  has_lists_ = are_json_lines(files, options.table);
  std::vector<TableColumn> columns;
  for (size_t i = 0; i < chosen.size(); ++i) {
    ColumnSurvey survey = table.columns[i];
    if (has_lists_) survey.least_width = survey.most_width;
    TableColumn& column = columns.emplace_back(column_for(survey, chosen[i]));
    // Strings that are said to be numeric may be fractions, in a format that has types.
    const bool may_parse_text = survey.texts > 0 && (!chosen[i] || has_lists_);
    const bool integers = chosen[i] != DType::string && survey.numbers > 0 &&
                          survey.integers == survey.numbers && !may_parse_text;
    // A table's int64 cannot be missing, and its float64 would round long integers.
    if (integers && has_lists_) column.dtype = DType::int64;
    if (integers && survey.long_integers > 0 && column.dtype != DType::int64)
      column.dtype = DType::string;
    features_.push_back({survey.name, integers ? DType::int64 : kind_for(column.dtype)});
  }
  return (has_lists_ ? read_json_lists : read_table)(files, columns, options.table);
}

bool Payloads::is_missing(const Feature& feature, const Tensor& values) const {
  if (has_lists_) return values.size() == 0;
  if (format_ != DataFormat::table || values.dtype() == DType::int64) return false;
  if (values.dtype() != DType::string)
    return std::ranges::all_of(values.values<double>(),
                               [](double value) { return std::isnan(value); });
  return std::ranges::all_of(values.values<std::string>(), [&](const std::string& text) {
    return feature.kind == DType::string ? text.empty() : missing_.among_numbers(text);
  });
}

void Payloads::add_floats(Feature& feature, const Tensor& values) {
  if (values.dtype() != DType::float64)
    return example_.add(feature.name, values.cast(DType::float32).values<float>());
  floats_.clear();
  for (const double wide : values.values<double>()) {
    const float narrow = floats_.emplace_back(static_cast<float>(wide));
    require(!std::isinf(narrow) || std::isinf(wide),
            "{:?} holds {}, which is too large for the float32 of a tf.Example", feature.name,
            wide);
    if (!keeps_digits(narrow, wide) && feature.rounded++ == 0) feature.first_rounded = wide;
  }
  example_.add(feature.name, floats_);
}

void Payloads::add_integers(const Feature& feature, const Tensor& values) {
  const auto require_int64 = [&](bool holds, const auto& value) {
    require(holds, "{:?} holds {}, which the int64 of a tf.Example cannot", feature.name, value);
  };
  if (values.dtype() == DType::string) {
    integers_.clear();
    for (const std::string& text : values.values<std::string>())
      require_int64(parse_number(text, Decimal::unknown, integers_.emplace_back()) == Parsed::ok,
                    text);
    return example_.add(feature.name, integers_);
  }
  if (values.dtype() == DType::float64) {
    for (const double value : values.values<double>())
      require_int64(value == std::trunc(value), value);
  } else if (values.dtype() == DType::uint64) {
    for (const uint64_t value : values.values<uint64_t>()) require_int64(value <= INT64_MAX, value);
  }
  example_.add(feature.name, values.cast(DType::int64).values<int64_t>());
}

std::string_view Payloads::encode(const Tensors& element) {
  if (format_ == DataFormat::tfrecord) return element.front().values<std::string>().front();
  for (size_t i = 0; i < features_.size(); ++i) {
    Feature& feature = features_[i];
    if (is_missing(feature, element[i])) {
      example_.add_missing(feature.name);
    } else if (feature.kind == DType::string) {
      example_.add(feature.name, element[i].values<std::string>());
    } else if (feature.kind == DType::float32) {
      add_floats(feature, element[i]);
    } else {
      add_integers(feature, element[i]);
    }
  }
  return example_.finish();
}

std::map<std::string, int64_t> Payloads::report_rounding(const WarningHandler& warn) const {
  std::map<std::string, int64_t> counts;
  for (const Feature& feature : features_) {
    if (feature.rounded == 0) continue;
    counts[feature.name] = feature.rounded;
    if (!warn) continue;
    warn(fmt::format(
        "a tf.Example holds float32, so {} of the values of {:?} lost digits: {} became {}{}",
        feature.rounded, feature.name, feature.first_rounded,
        static_cast<float>(feature.first_rounded),
        format_ == DataFormat::table ? ". --categorical keeps a column as text" : ""));
  }
  return counts;
}

}  // namespace actorflow
