// JSON Lines as a table: an object a line. A member that is absent, null or an empty list is
// missing.
#include "storage/tables/json_table.hpp"

#include <unordered_map>

#include "schema/fail.hpp"
#include "storage/tables/json_row.hpp"
#include "storage/tables/keyed_table.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {
namespace {

/// Whole JSON documents are the usual mistake, and every line of one would be damaged.
void require_an_object_a_line(const TextFile& text, const std::string& name) {
  constexpr std::string_view spaces = " \t\r\n";
  const std::string head = text.head(4096);
  const size_t first = head.find_first_not_of(spaces);
  if (first == std::string::npos) return;
  require(head[first] != '[',
          "{} holds a JSON array, but JSON Lines has an object on each line: convert it with "
          "`jq -c '.[]'`",
          name);
  const size_t second = head.find_first_not_of(" \t", first + 1);
  require(head[first] != '{' || second == std::string::npos ||
              spaces.find(head[second]) == std::string::npos,
          "{} spreads a JSON object over several lines, but JSON Lines has one on each line: "
          "convert it with `jq -c .`",
          name);
}

constexpr std::string_view json_framing = "JSON Lines";

class JsonTable : public TextRecords<TableFile> {
 public:
  JsonTable(const DataFile& file, const std::vector<TableColumn>& columns,
            const TableOptions& options)
      : TextRecords{file}, columns_{columns}, missing_{options} {
    require_an_object_a_line(text(), file.name());
    names_ = {*this, columns, options.read.max_record_bytes};
  }

  std::string framing() const override { return std::string{json_framing}; }
  std::unique_ptr<Framer> framer(size_t max_record_bytes) const override {
    return line_framer(max_record_bytes, BlankLines::drop);
  }
  TableSurvey describe() const override { return {.format = "JSON Lines" + text().description()}; }

  Decoded decode(std::span<const RawRecord> records) const override {
    JsonRowReader reader;
    std::vector<std::span<const size_t>> columns_by_name;
    RowBuilder rows{columns_, missing_, records.size()};
    Decoded decoded;
    for (size_t i = 0; i < records.size(); ++i) {
      if (!read(reader, records, i, decoded.damage)) continue;
      while (columns_by_name.size() < reader.names().size())
        columns_by_name.push_back(names_.columns_of(reader.names()[columns_by_name.size()]));
      if (add_row(rows, reader, columns_by_name)) continue;
      decoded.damage.push_back(
          {i, describe_cell(records[i], rows.problem_column(), rows.problem())});
      rows.drop_row();
    }
    decoded.rows = std::move(rows).finish();
    return decoded;
  }

  TableSurvey survey(std::span<const RawRecord> records,
                     std::vector<Damage>& damage) const override {
    JsonRowReader reader;
    TableSurvey table;
    // The reader also learns the names in damaged rows, which are no columns.
    std::unordered_map<uint32_t, size_t> numbers;
    for (size_t i = 0; i < records.size(); ++i) {
      if (!read(reader, records, i, damage)) continue;
      ++table.rows;
      for (const JsonRowReader::Cell& cell : reader.cells()) {
        const auto [found, is_new] = numbers.try_emplace(cell.name, table.columns.size());
        if (is_new) table.columns.push_back({.name = reader.names()[cell.name]});
        count(table.columns[found->second], reader.values(cell), records[i]);
      }
    }
    return table;
  }

 protected:
  bool read(JsonRowReader& reader, std::span<const RawRecord> records, size_t index,
            std::vector<Damage>& damage) const {
    const std::string problem = reader.read(records[index].bytes);
    if (!problem.empty())
      damage.push_back({index, fmt::format("{}: {}", place(records[index]), problem)});
    return problem.empty();
  }

  std::string describe_cell(const RawRecord& record, size_t column,
                            std::string_view problem) const {
    return fmt::format("{}, column {}: {}", place(record), quote_value(columns_[column].name),
                       problem);
  }

  bool add_row(RowBuilder& rows, const JsonRowReader& reader,
               std::span<const std::span<const size_t>> columns_by_name) const {
    for (const JsonRowReader::Cell& cell : reader.cells()) {
      for (const size_t column : columns_by_name[cell.name]) {
        for (const JsonValue& value : reader.values(cell)) {
          if (!add(rows, column, columns_[column].dtype, value)) return false;
        }
      }
    }
    return rows.end_row();
  }

  static bool add(RowBuilder& rows, size_t column, DType dtype, const JsonValue& value) {
    if (const auto* number = std::get_if<double>(&value)) return rows.add_number(column, *number);
    if (const auto* integer = std::get_if<int64_t>(&value))
      return rows.add_integer(column, *integer);
    if (const auto* text = std::get_if<std::string_view>(&value))
      return rows.add_text(column, *text);
    const bool truth = std::get<bool>(value);
    if (dtype == DType::string) return rows.add_text(column, truth ? "true" : "false");
    return rows.add_integer(column, truth ? 1 : 0);
  }

  /// Booleans are text, as they are in a CSV file.
  CellKind kind_of(const JsonValue& value) const {
    if (const auto* number = std::get_if<double>(&value)) return kind_of_number(*number, missing_);
    if (const auto* integer = std::get_if<int64_t>(&value))
      return kind_of_number(*integer, missing_);
    if (const auto* text = std::get_if<std::string_view>(&value))
      return kind_of_string(*text, missing_);
    return CellKind::text;
  }

  void count(ColumnSurvey& column, std::span<const JsonValue> values,
             const RawRecord& record) const {
    CellKind kind = CellKind::missing;
    const JsonValue* shown = nullptr;
    for (const JsonValue& value : values) {
      if (const CellKind found = kind_of(value); found > kind) {
        kind = found;
        shown = &value;
      }
    }
    std::string* example = count_cell(column, kind, std::ssize(values));
    if (example == nullptr || shown == nullptr) return;
    const std::string text = std::visit([](auto value) { return fmt::to_string(value); }, *shown);
    *example = fmt::format("{} at {}", quote_value(text), place(record));
  }

  std::vector<TableColumn> columns_;
  MissingValues missing_;
  ColumnNames names_;
};

class JsonLists final : public JsonTable {
 public:
  using JsonTable::JsonTable;

  Decoded decode(std::span<const RawRecord> records) const override {
    JsonRowReader reader;
    Tensors missing;
    for (const TableColumn& column : columns_) missing.emplace_back(column.dtype, Shape{0});
    Decoded decoded{.rows = {.columns = std::vector<Column>(columns_.size())}};
    for (size_t i = 0; i < records.size(); ++i) {
      if (!read(reader, records, i, decoded.damage)) continue;
      Tensors row = missing;
      if (std::string problem = fill(row, reader, records[i]); !problem.empty()) {
        decoded.damage.push_back({i, std::move(problem)});
        continue;
      }
      for (size_t column = 0; column < row.size(); ++column)
        decoded.rows.columns[column].items.push_back(row[column]);
      ++decoded.rows.count;
    }
    return decoded;
  }

 private:
  /// Gives what is wrong, or else nothing.
  std::string fill(Tensors& row, const JsonRowReader& reader, const RawRecord& record) const {
    for (const JsonRowReader::Cell& cell : reader.cells()) {
      for (const size_t column : names_.columns_of(reader.names()[cell.name])) {
        const std::string problem = convert(reader.values(cell), row[column]);
        if (!problem.empty()) return describe_cell(record, column, problem);
      }
    }
    return {};
  }

  /// Replaces the empty `list` with one of its dtype. Gives what is wrong, or else nothing.
  std::string convert(std::span<const JsonValue> values, Tensor& list) const {
    const bool strings = list.dtype() == DType::string;
    const auto is_missing = [&](const JsonValue& value) {
      if (strings && std::holds_alternative<std::string_view>(value)) return false;
      return kind_of(value) <= CellKind::missing_word;
    };
    if (values.empty() || (values.size() == 1 && is_missing(values[0]))) return {};
    if (strings && std::ranges::any_of(values, is_missing)) return "a list of strings holds a null";
    const std::vector<TableColumn> cell{{.dtype = list.dtype(), .width = std::ssize(values)}};
    RowBuilder rows{cell, strings ? only_empty_ : missing_, 1};
    for (const JsonValue& value : values) {
      if (!add(rows, 0, list.dtype(), value)) return rows.problem();
    }
    rows.end_row();
    list = std::move(rows).finish().columns[0].stacked.reshaped({std::ssize(values)});
    return {};
  }

  MissingValues only_empty_{{.missing = std::vector<std::string>{}}};
};

}  // namespace

bool are_json_lines(const Files& files, const TableOptions& options) {
  return std::ranges::all_of(files.paths(), [&](const std::filesystem::path& path) {
    const DataFile file{path};
    return file.head(1).empty() || open_table(file, {}, options)->framing() == json_framing;
  });
}

Dataset read_json_lists(const Files& files, const std::vector<TableColumn>& columns,
                        const TableOptions& options) {
  Components components;
  for (const TableColumn& column : columns)
    components.push_back({column.name, {column.dtype, {any}}});
  const auto open = [columns, options](const DataFile& file) {
    return std::make_shared<JsonLists>(file, columns, options);
  };
  return record_dataset(files, std::move(components), open, options.read);
}

std::shared_ptr<const TableFile> open_json_table(const DataFile& file,
                                                 const std::vector<TableColumn>& columns,
                                                 const TableOptions& options) {
  return std::make_shared<JsonTable>(file, columns, options);
}

}  // namespace actorflow
