#include <fmt/format.h>

#include "apps/command/data.hpp"
#include "apps/command/describe.hpp"
#include "apps/command/json_line.hpp"

namespace actorflow::command {
namespace {

/// By TensorFlow's names. A feature may be of several kinds, or of none.
std::string kinds_of(const FeatureReport& feature) {
  static const std::map<DType, std::string> names{
      {DType::string, "bytes_list"}, {DType::float32, "float_list"}, {DType::int64, "int64_list"}};
  std::string kinds;
  for (const auto& [dtype, records] : feature.records_by_kind)
    kinds += (kinds.empty() ? "" : "+") + names.at(dtype);
  return kinds;
}

std::string compression_of(const DataReport& report) {
  return fmt::to_string(fmt::join(report.compression, "+"));
}

void add_features(Json& json, const DataReport& report) {
  // A sorted object finds a key quickly, however many there are.
  nlohmann::json kinds = nlohmann::json::object();
  nlohmann::json counts = kinds;
  nlohmann::json without_kind = kinds;
  for (const FeatureReport& feature : report.features) {
    kinds[feature.name] =
        feature.records_by_kind.empty() ? nlohmann::json() : nlohmann::json(kinds_of(feature));
    counts[feature.name] = feature.values;
    if (feature.records_without_kind > 0) without_kind[feature.name] = feature.records_without_kind;
  }
  json["payload_bytes"] = report.payload_bytes;
  json["examples"] = report.examples;
  json["features"] = kinds;
  json["value_counts"] = counts;
  json["records_without_kind"] = without_kind;
}

Json as_json(const ColumnReport& column) {
  const ColumnSurvey& survey = column.survey;
  return {{"name", survey.name},
          {"dtype", column.dtype ? Json(to_string(*column.dtype)) : Json()},
          {"numbers", survey.numbers},
          {"texts", survey.texts},
          {"missing", survey.missing},
          {"values", survey.values},
          {"problem", column.dtype ? Json() : Json(column.problem)}};
}

void print_as_json(const DataReport& report) {
  Json json{{"format", to_string(report.format)},
            {"description", report.description},
            {"compression", compression_of(report)},
            {"files", report.files},
            {"bytes", report.bytes},
            {"records", report.records},
            {"damaged", report.damaged},
            {"damage", report.damage}};
  if (report.format == DataFormat::tfrecord) add_features(json, report);
  if (report.format == DataFormat::table) json["columns"] = Json::array();
  for (const ColumnReport& column : report.columns) json["columns"].push_back(as_json(column));
  print_json_line(json);
}

/// A name from a file must not steer the terminal.
std::string printable(const std::string& name) {
  const std::string quoted = fmt::format("{:?}", name);
  return quoted.size() == name.size() + 2 && !name.empty() ? name : quoted;
}

std::string range_text(int64_t least, int64_t most) {
  return least == most ? with_commas(most) : with_commas(least) + " to " + with_commas(most);
}

void print_features(const DataReport& report) {
  TextTable table{{"feature", "kind", "records", "values", "in a record"}};
  for (const FeatureReport& feature : report.features) {
    int64_t records = 0;
    for (const auto& [dtype, count] : feature.records_by_kind) records += count;
    table.push_back({printable(feature.name), records == 0 ? "none" : kinds_of(feature),
                     with_commas(records), with_commas(feature.values),
                     range_text(feature.least_values, feature.most_values)});
  }
  std::cout << '\n' << aligned(table, 2);
}

void print_columns(const DataReport& report) {
  TextTable table{{"column", "dtype", "numbers", "texts", "missing", "in a row"}};
  for (const ColumnReport& column : report.columns) {
    const ColumnSurvey& survey = column.survey;
    table.push_back(
        {printable(survey.name), std::string{column.dtype ? to_string(*column.dtype) : "unclear"},
         with_commas(survey.numbers), with_commas(survey.texts), with_commas(survey.missing),
         range_text(survey.least_width, survey.most_width)});
  }
  std::cout << '\n' << aligned(table, 2);
}

void print_as_text(const DataReport& report) {
  TextTable summary{{"format", report.description},
                    {"compression", compression_of(report)},
                    {"files", with_commas(report.files)},
                    {"bytes", with_commas(report.bytes)},
                    {"records", with_commas(report.records)}};
  if (report.format == DataFormat::tfrecord)
    summary.push_back({"payload bytes", with_commas(report.payload_bytes)});
  if (report.examples > 0 && report.examples < report.records)
    summary.push_back({"not Examples", with_commas(report.records - report.examples)});
  summary.push_back({"damaged", with_commas(report.damaged)});
  std::cout << aligned(summary, 2);
  if (!report.features.empty()) print_features(report);
  if (!report.columns.empty()) print_columns(report);
  if (!report.damage.empty()) std::cout << '\n';
  for (const std::string& damage : report.damage) std::cout << damage << '\n';
  if (const int64_t more = report.damaged - std::ssize(report.damage); more > 0)
    std::cout << "and " << with_commas(more) << " more\n";
}

}  // namespace

void run_inspect(const DataArguments& arguments) {
  DataOptions options = arguments.options;
  options.on_warning = [](const std::string& message) {
    std::cerr << "warning: " + message + "\n";
  };
  const DataReport report = inspect_data(arguments.files, options);
  arguments.json ? print_as_json(report) : print_as_text(report);
  for (const ColumnReport& column : report.columns) {
    if (!column.dtype) std::cerr << "warning: " << column.problem << '\n';
  }
  if (report.damaged == 0 || arguments.options.table.read.skip_damaged) return;
  throw Error{ErrorCode::data_loss,
              report.damaged == 1 ? report.damage.at(0)
                                  : fmt::format("{} (the first of {} damaged records)",
                                                report.damage.at(0), with_commas(report.damaged))};
}

}  // namespace actorflow::command
