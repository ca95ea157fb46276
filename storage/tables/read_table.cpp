#include "schema/fail.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/records/tfrecord.hpp"
#include "storage/tables/keyed_table.hpp"
#include "storage/tables/table_file.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {
namespace {

/// The start of the text, in lower case and without its white space.
std::string opening(const TextFile& text) {
  std::string head = text.head(4096);
  std::erase_if(head, [](char c) { return static_cast<uint8_t>(c) <= ' '; });
  return fold_name(head.substr(0, 16));
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](auto prefix) { return text.starts_with(prefix); });
}

/// Whether objects follow a first line that is none: a comment, or the rest of a line that was cut.
/// In a field of a CSV file, their quotes would be doubled.
bool has_object_on_second_line(const TextFile& text) {
  const std::string head = text.head(4096);
  const size_t start = head.find_first_not_of("\r\n", head.find('\n'));
  if (start == std::string::npos) return false;
  const std::string_view line =
      std::string_view{head}.substr(start, head.find_first_of("\r\n", start) - start);
  return line.starts_with("{\"") && !line.starts_with("{\"\"") && line.ends_with('}') &&
         line.find('\t') == std::string_view::npos;
}

Component component_of(const TableColumn& column) {
  const DType dtype = column.dtype;
  require(dtype == DType::float32 || dtype == DType::float64 || dtype == DType::int64 ||
              dtype == DType::string,
          "the column {} cannot be read as {}: only as float32, float64, int64 or string",
          quote_value(column.name), dtype);
  require(column.width >= 1, "the column {} must have a width of at least 1, not {}",
          quote_value(column.name), column.width);
  return {column.name, {dtype, column.width == 1 ? Shape{} : Shape{column.width}}};
}

void report_doubts(const Files& files, const std::vector<TableColumn>& columns,
                   const LeadingTable& leading) {
  const TableHints& hints = leading.hints;
  std::vector<std::string> doubts;
  int64_t empty_rows = 0;
  for (const auto& path : files.paths()) {
    const auto table = open_table(DataFile{path}, columns, leading.options, hints);
    // The files of a set are mostly alike, so one stands for all.
    if (doubts.empty()) doubts = table->doubts();
    if (hints.counts_empty_rows)
      empty_rows += table->count_empty_rows(leading.options.read.max_record_bytes);
  }
  for (const std::string& doubt : doubts) hints.on_doubt(doubt);
  if (empty_rows == 0) return;
  hints.on_doubt(fmt::format(
      "{}: rows of only separators, which are taken as blank and passed over: {}. If they stand "
      "for records, the rest do not line up with the input: write ? in one field of each",
      files.description(), empty_rows));
}

}  // namespace

std::shared_ptr<const TableFile> open_table(const DataFile& file,
                                            const std::vector<TableColumn>& columns,
                                            const TableOptions& options, const TableHints& hints) {
  if (is_tfrecord_file(file)) return open_example_table(file, columns, options);
  const TextFile text{file};
  const std::string start = opening(text);
  if (starts_with_any(start, {"{\"", "{}", "{'", "[{"}) || has_object_on_second_line(text)) {
    return open_json_table(file, columns, options);
  }
  require(!starts_with_any(start, {"<?xml", "<!doctype", "<html"}),
          "{} is a web page or XML, and not a table. If it was downloaded, get the raw file",
          file.name());
  return open_csv_table(file, columns, options, hints);
}

LeadingTable open_leading_table(const Files& files, const std::vector<TableColumn>& columns,
                                const TableOptions& options, const TableHints& hints) {
  for (const auto& path : files.paths()) {
    LeadingTable leading{open_table(DataFile{path}, columns, options, hints), options, hints};
    if (!hints.decimal_commas_between)
      leading.hints.decimal_commas_between = leading.table->decimal_commas_between();
    const TableSurvey described = leading.table->describe();
    if (described.columns.empty()) {
      RecordReader reader{leading.table, leading.table->first(), end_of_file,
                          options.read.max_record_bytes};
      if (reader.next().records.empty()) continue;
    } else if (options.names.empty()) {
      for (const ColumnSurvey& column : described.columns) {
        leading.options.names.push_back(column.name);
      }
    }
    return leading;
  }
  fail(ErrorCode::invalid_argument, "{} is empty: it has no header and no rows",
       files.paths().size() == 1 ? files.paths()[0].string()
                                 : "every file of " + files.description());
}

Dataset read_table(const Files& files, const std::vector<TableColumn>& columns,
                   const TableOptions& options) {
  return read_table(files, columns, options, {});
}

Dataset read_table(const Files& files, const std::vector<TableColumn>& columns,
                   const TableOptions& options, const TableHints& hints) {
  require(!columns.empty(), "read_table needs at least one column");
  Components components;
  for (const TableColumn& column : columns) components.push_back(component_of(column));
  const LeadingTable leading = open_leading_table(files, columns, options, hints);
  if (leading.table->describe().columns.empty())
    require_named_columns(files, columns, options, hints);
  const auto open = [columns, leading](const DataFile& file) -> std::shared_ptr<const RecordFile> {
    const DataFile& known = leading.table->file();
    if (file.name() == known.name() && file.size() == known.size()) return leading.table;
    return open_table(file, columns, leading.options, leading.hints);
  };
  if (hints.on_doubt) report_doubts(files, columns, leading);
  return record_dataset(files, std::move(components), open, options.read);
}

}  // namespace actorflow
