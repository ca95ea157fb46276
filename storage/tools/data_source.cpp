#include "storage/tools/data_source.hpp"

#include "schema/fail.hpp"
#include "storage/read_array.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/records/tfrecord.hpp"
#include "storage/tables/cells.hpp"
#include "storage/tables/table_file.hpp"

namespace actorflow {
namespace {

bool is_said_to_be_table(const DataFile& file, const DataOptions& options) {
  const CsvDialect& csv = options.table.csv;
  if (csv.delimiter || csv.decimal || csv.header || csv.title_lines ||
      !options.categorical.empty() || !options.numeric.empty()) {
    return true;
  }
  const std::string name = fold_name(std::filesystem::path{file.name()}.filename().string());
  return std::ranges::any_of(
      std::array{".csv", ".tsv", ".json", ".ndjson"},
      [&](const char* ending) { return name.find(ending) != std::string::npos; });
}

/// Any text is a CSV file of a sort. A table has several columns, and its first rows mostly agree.
bool reads_as_table(const DataFile& file, const TableOptions& options) {
  try {
    const std::shared_ptr<const TableFile> table = open_table(file, {}, options);
    if (table->describe().columns.size() == 1) return false;
    RecordChunk chunk =
        RecordReader{table, table->first(), end_of_file, options.read.max_record_bytes}.next();
    const int64_t rows = std::ssize(chunk.records);
    std::erase_if(chunk.records, [](const RawRecord& record) { return record.damage != nullptr; });
    std::vector<Damage> damage;
    return rows > 0 && 4 * table->survey(chunk.records, damage).rows >= 3 * rows;
  } catch (const Error&) {
    // If it is no text either, reading its lines says so.
    return false;
  }
}

DataFormat detect_format(const DataFile& file, const DataOptions& options) {
  const std::string head = file.head(tfrecord_header_bytes);
  if (!starts_with_tfrecord(head) && starts_with_array(head)) return DataFormat::array;
  if (is_tfrecord_file(file)) return DataFormat::tfrecord;
  return is_said_to_be_table(file, options) || reads_as_table(file, options.table)
             ? DataFormat::table
             : DataFormat::lines;
}

}  // namespace

std::string_view to_string(DataFormat format) {
  constexpr std::array names{"tfrecord", "table", "lines", "array"};
  return names.at(static_cast<size_t>(format));
}

DataFormat format_of(const Files& files, const DataOptions& options) {
  if (options.format) return *options.format;
  std::optional<DataFormat> format;
  std::string first;
  for (const std::filesystem::path& path : files.paths()) {
    const DataFile file{path};
    if (file.head(1).empty()) continue;
    const DataFormat found = detect_format(file, options);
    if (!format) first = file.name();
    require(
        format.value_or(found) == found,
        "the files must have one format, but that of {} is {} and that of {} is {}: name fewer, "
        "or give the format (--format)",
        first, to_string(format.value_or(found)), file.name(), to_string(found));
    format = found;
  }
  return format.value_or(DataFormat::tfrecord);
}

Dataset read_records(const Files& files, DataFormat format, const ReadOptions& options) {
  if (format == DataFormat::tfrecord) return read_tfrecords(files, options);
  return format == DataFormat::array ? read_array_rows(files, options) : read_lines(files, options);
}

std::vector<std::optional<DType>> chosen_dtypes(const Files& files, const TableSurvey& table,
                                                const DataOptions& options) {
  std::vector<std::string> names;
  names.reserve(table.columns.size());
  for (const ColumnSurvey& column : table.columns) names.push_back(column.name);
  std::vector<std::optional<DType>> dtypes(names.size());
  const auto choose = [&](const std::string& name, DType dtype) {
    const std::optional<size_t> index = find_column(names, name);
    if (!index) fail_for_column(files.description(), names, name);
    require(dtypes[*index].value_or(dtype) == dtype,
            "the column {} cannot be both categorical and numeric", quote_value(name));
    dtypes[*index] = dtype;
  };
  for (const std::string& name : options.categorical) choose(name, DType::string);
  for (const std::string& name : options.numeric) choose(name, DType::float64);
  return dtypes;
}

InputStats read_through(const Dataset& dataset, const IteratorOptions& options) {
  DatasetIterator iterator = dataset.iterator(options);
  int64_t count = 0;
  while (iterator.next()) ++count;
  InputStats stats = iterator.stats();
  stats.records = count;
  return stats;
}

}  // namespace actorflow
