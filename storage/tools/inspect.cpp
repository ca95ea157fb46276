#include <mutex>

#include "schema/fail.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/records/tfrecord.hpp"
#include "storage/tools/data_source.hpp"

namespace actorflow {
namespace {

using tensorflow::ExampleReader;

constexpr size_t most_damage_listed = 100;

/// Counts the payloads and the features of TFRecords.
class TFRecordInspector {
 public:
  TFRecordInspector(DataReport& report, const DataOptions& options)
      : report_{report}, options_{options} {}

  void add_file(const DataFile& data) {
    const ReadOptions& read = options_.table.read;
    const std::shared_ptr<const RecordFile> file = open_tfrecords(data, read);
    RecordReader reader{file, file->first(), end_of_file, read.max_record_bytes};
    for (RecordChunk chunk = reader.next(); !chunk.records.empty(); chunk = reader.next()) {
      if (options_.stop.stop_requested()) fail(ErrorCode::cancelled, "the inspection was stopped");
      for (const RawRecord& record : chunk.records) add_record(*file, record);
    }
  }

  void finish() {
    for (size_t key = 0; key < features_.size(); ++key) {
      FeatureReport& feature = features_[key];
      // The reader also learns keys from records that turn out to be no Examples.
      if (feature.records_by_kind.empty() && feature.records_without_kind == 0) continue;
      feature.name = examples_.key(key);
      report_.features.push_back(std::move(feature));
    }
    std::sort(report_.features.begin(), report_.features.end(),
              [](const FeatureReport& a, const FeatureReport& b) { return a.name < b.name; });
    report_.description = report_.examples > 0 ? "TFRecords of tf.Example" : "TFRecords";
    if (report_.records + report_.damaged == 0) report_.description = "empty";
    if (report_.examples > others_ && others_ > 0 && options_.on_warning) {
      options_.on_warning(
          fmt::format("{}: the record is no tf.Example, unlike most ({} of {} are not)",
                      first_other_, others_, report_.records));
    }
  }

 private:
  void add_record(const RecordFile& file, const RawRecord& record) {
    const std::optional<std::string_view> payload =
        record.damage == nullptr ? checked_payload(record) : std::nullopt;
    if (!payload) {
      if (static_cast<size_t>(report_.damaged++) < most_damage_listed)
        report_.damage.push_back(decode_records(file, {&record, 1}).damage.at(0).message);
      return;
    }
    ++report_.records;
    report_.payload_bytes += std::ssize(*payload);
    if (!examples_.try_read(*payload)) {
      if (others_++ == 0) first_other_ = file.place(record);
      return;
    }
    if (examples_.named().empty()) return;
    ++report_.examples;
    features_.resize(examples_.features().size());
    for (const uint32_t key : examples_.named()) count(features_[key], examples_.features()[key]);
  }

  static void count(FeatureReport& report, const ExampleReader::Feature& feature) {
    if (!feature.present) {
      ++report.records_without_kind;
      return;
    }
    report.least_values = report.records_by_kind.empty()
                              ? feature.count
                              : std::min(report.least_values, feature.count);
    report.most_values = std::max(report.most_values, feature.count);
    report.values += feature.count;
    ++report.records_by_kind[feature.dtype];
  }

  DataReport& report_;
  const DataOptions& options_;
  ExampleReader examples_;
  /// The whole records that are no Examples, and the place of the first.
  int64_t others_ = 0;
  std::string first_other_;
  /// By the reader's numbers.
  std::vector<FeatureReport> features_;
};

ColumnReport report_column(ColumnSurvey survey, std::optional<DType> chosen) {
  ColumnReport column{.survey = std::move(survey), .dtype = chosen};
  try {
    if (!chosen) column.dtype = infer_column(column.survey).dtype;
  } catch (const Error& error) {
    column.problem = error.what();
  }
  return column;
}

/// A warning, without the words that say what a reader did about it.
std::string damage_in(std::string_view warning) {
  for (const std::string_view words : {"skipped ", "a damaged record: "}) {
    if (warning.starts_with(words)) warning.remove_prefix(words.size());
  }
  return std::string{warning};
}

void inspect_others(const Files& files, const DataOptions& options, DataReport& report) {
  TableOptions table_options = options.table;
  table_options.read.skip_damaged = true;
  std::mutex mutex;
  const auto note_damage = [&](const std::string& message) {
    const std::scoped_lock lock{mutex};
    report.damage.push_back(damage_in(message));
  };
  const IteratorOptions reading{.stop = options.stop, .on_warning = note_damage};
  if (report.format == DataFormat::table) {
    const TableSurvey table = survey_table(files, table_options, reading);
    report.description = table.format;
    report.records = table.rows;
    report.damaged = table.skipped;
    const std::vector<std::optional<DType>> chosen = chosen_dtypes(files, table, options);
    for (size_t i = 0; i < chosen.size(); ++i)
      report.columns.push_back(report_column(table.columns[i], chosen[i]));
    return;
  }
  const Dataset dataset = read_records(files, report.format, table_options.read);
  const TensorType& type = dataset.components().front().type;
  const InputStats stats = read_through(dataset, reading);
  report.description = report.format == DataFormat::lines
                           ? "lines of text"
                           : fmt::format("rows of {} {}", type.dtype, type.shape);
  report.records = stats.records;
  report.damaged = stats.skipped;
}

}  // namespace

DataReport inspect_data(const Files& files, const DataOptions& options) {
  DataReport report{.format = format_of(files, options), .files = std::ssize(files.paths())};
  TFRecordInspector tfrecords{report, options};
  for (const std::filesystem::path& path : files.paths()) {
    const DataFile file{path};
    report.bytes += static_cast<int64_t>(file.size());
    const std::string_view compression = to_string(file.compression());
    if (std::ranges::count(report.compression, compression) == 0)
      report.compression.emplace_back(compression);
    if (report.format == DataFormat::tfrecord) tfrecords.add_file(file);
  }
  if (report.format == DataFormat::tfrecord) {
    tfrecords.finish();
  } else {
    inspect_others(files, options, report);
  }
  return report;
}

}  // namespace actorflow
