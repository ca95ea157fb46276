#include "schema/fail.hpp"
#include "storage/records/record_reader.hpp"
#include "storage/tables/cells.hpp"
#include "storage/tables/csv_layout.hpp"
#include "storage/tables/csv_syntax.hpp"
#include "storage/tables/table_file.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

/// The rows that a table's own framer passes over.
class EmptyRows final : public TextRecords<RecordFile> {
 public:
  EmptyRows(const DataFile& file, char delimiter) : TextRecords{file}, delimiter_{delimiter} {}

  std::string framing() const override { return "empty rows"; }
  std::unique_ptr<Framer> framer(size_t max_record_bytes) const override {
    return empty_row_framer(max_record_bytes, delimiter_);
  }
  Decoded decode(std::span<const RawRecord> /*records*/) const override { return {}; }

 private:
  char delimiter_;
};

class CsvTable final : public TextRecords<TableFile> {
 public:
  CsvTable(const DataFile& file, const std::vector<TableColumn>& columns,
           const TableOptions& options, const TableHints& hints)
      : TextRecords{file},
        layout_{detect_csv_layout(text(), file.name(), columns, options, hints)},
        columns_{columns},
        missing_{options} {
    if (layout_.names.empty()) return;
    for (const TableColumn& column : columns_) {
      require(column.width == 1, "{} is CSV, in which the column {} cannot hold {} values a row",
              file.name(), quote_value(column.name), column.width);
      const auto field = find_column(layout_.names, column.name);
      if (!field) fail_for_column(name_with_format(), layout_.names, column.name, true);
      fields_.push_back(*field);
    }
  }

  std::string framing() const override {
    return fmt::format("csv {} from {}", static_cast<int>(layout_.delimiter), layout_.first.offset);
  }
  Mark first() const override { return layout_.first; }
  std::unique_ptr<Framer> framer(size_t max_record_bytes) const override {
    return csv_framer(max_record_bytes, layout_.delimiter);
  }

  Decoded decode(std::span<const RawRecord> records) const override {
    RowBuilder builder{columns_, missing_, records.size()};
    for (size_t i = 0; i < fields_.size(); ++i) {
      builder.set_decimal(i, layout_.decimals[fields_[i]]);
    }
    Decoded decoded;
    CsvSplitter splitter{layout_.delimiter};
    for (size_t index = 0; index < records.size(); ++index) {
      if (!split(records, index, splitter, decoded.damage)) continue;
      const auto fields = splitter.fields();
      size_t added = 0;
      while (added < fields_.size() && builder.add_text(added, fields[fields_[added]])) ++added;
      if (added == fields_.size() && builder.end_row()) continue;
      builder.drop_row();
      decoded.damage.push_back(
          {index, problem_at(records[index], fields_[builder.problem_column()],
                             builder.problem() + first_row_advice(records[index]))});
    }
    decoded.rows = std::move(builder).finish();
    return decoded;
  }

  TableSurvey describe() const override {
    TableSurvey survey{.format = format(), .has_names = !layout_.header.empty()};
    for (const std::string& name : layout_.names) survey.columns.push_back({.name = name});
    return survey;
  }

  std::optional<char> decimal_commas_between() const override {
    if (std::ranges::count(layout_.decimals, Decimal::comma) == 0) return {};
    // With both marks in use, nothing can be presumed.
    return std::ranges::count(layout_.decimals, Decimal::point) > 0 ? ',' : layout_.delimiter;
  }

  std::vector<std::string> doubts() const override {
    std::vector<std::string> sentences;
    sentences.reserve(layout_.doubts.size());
    for (const std::string& doubt : layout_.doubts)
      sentences.push_back(fmt::format("{}: {}", name_with_format(), doubt));
    return sentences;
  }

  int64_t count_empty_rows(size_t max_record_bytes) const override {
    RecordReader reader{std::make_shared<const EmptyRows>(file(), layout_.delimiter), layout_.first,
                        end_of_file, max_record_bytes};
    int64_t count = 0;
    for (RecordChunk chunk = reader.next(); !chunk.records.empty(); chunk = reader.next())
      count += std::ranges::count(chunk.records, nullptr, &RawRecord::damage);
    return count;
  }

  TableSurvey survey(std::span<const RawRecord> records,
                     std::vector<Damage>& damage) const override {
    TableSurvey survey = describe();
    CsvSplitter splitter{layout_.delimiter};
    for (size_t index = 0; index < records.size(); ++index) {
      if (!split(records, index, splitter, damage)) continue;
      ++survey.rows;
      for (size_t i = 0; i < survey.columns.size(); ++i) {
        const std::string_view value = splitter.fields()[i];
        const CellKind kind = kind_of_text(value, missing_, layout_.decimals[i]);
        if (std::string* example = count_cell(survey.columns[i], kind)) {
          *example =
              fmt::format("{} at {}, column {}", quote_value(value), place(records[index]), i + 1);
          if (kind == CellKind::text && records[index].line == layout_.first.line &&
              !layout_.header.empty())
            *example += " (if the header is on this line, give --title-lines)";
        }
      }
    }
    return survey;
  }

 private:
  std::string format() const {
    return fmt::format("CSV{}, {}", text().description(), layout_.description);
  }
  std::string name_with_format() const { return fmt::format("{} ({})", file().name(), format()); }

  std::string problem_at(const RawRecord& record, size_t field, std::string_view problem) const {
    const bool is_named =
        field < layout_.names.size() && layout_.names[field] != std::to_string(field + 1);
    return fmt::format("{}, column {}{}: {}", place(record), field + 1,
                       is_named ? " " + quote_value(layout_.names[field]) : "", problem);
  }

  std::string first_row_advice(const RawRecord& record) const {
    if (record.line != layout_.first.line) return "";
    return layout_.header.empty() ? ". This first row may be a header: remove it or, if every file "
                                    "has one, give --header"
                                  : ". If the header is on this line, give --title-lines";
  }

  /// False, with the reason added to `damage`, unless the record has a field for each column.
  bool split(std::span<const RawRecord> records, size_t index, CsvSplitter& splitter,
             std::vector<Damage>& damage) const {
    const RawRecord& record = records[index];
    const char* const problem = splitter.split(record.bytes);
    const auto fields = splitter.fields();
    if (problem != nullptr) {
      damage.push_back({index, problem_at(record, fields.size(), problem)});
    } else if (!has_all_columns(fields)) {
      damage.push_back({index, wrong_width(record, fields.size())});
    } else if (record.bytes == layout_.header && !is_digit(record.bytes[0])) {
      damage.push_back(
          {index, place(record) + ": it repeats the header, as where files are joined"});
    } else if (is_totals(record, fields)) {
      damage.push_back({index, fmt::format("{}: the last row, {}, looks like totals and not data",
                                           place(record), quote_value(fields[0]))});
    } else {
      return true;
    }
    return false;
  }

  /// Only where the end of the text is known without reading up to it.
  bool is_totals(const RawRecord& record, std::span<const std::string_view> fields) const {
    constexpr size_t line_breaks = 4;
    if (record.offset + record.bytes.size() + line_breaks < file().size()) [[likely]]
      return false;
    const auto is_text = [&](std::string_view field) {
      return kind_of_text(field, missing_) == CellKind::text;
    };
    return layout_.may_have_totals && can_seek() && fields.size() > 1 &&
           is_word_for_totals(fields[0]) && std::ranges::none_of(fields.subspan(1), is_text);
  }

  bool has_all_columns(std::span<const std::string_view> fields) const {
    const size_t columns = layout_.names.size();
    return fields.size() >= columns && fields.size() <= layout_.most_fields &&
           std::ranges::all_of(fields.subspan(columns), &std::string_view::empty);
  }

  std::string wrong_width(const RawRecord& record, size_t fields) const {
    const size_t columns = layout_.names.size();
    std::string advice =
        fields > columns ? ". A value with the delimiter in it must be in quotes" : "";
    if (record.line == layout_.first.line)
      advice += ". If the table begins on another line, give --title-lines";
    return problem_at(
        record, std::min(fields, columns),
        fmt::format("the row has {} field{}, but the table has {} (it is read as {}){}", fields,
                    fields == 1 ? "" : "s", columns, format(), advice));
  }

  CsvLayout layout_;
  std::vector<TableColumn> columns_;
  MissingValues missing_;
  /// Where each of `columns_` is in a row.
  std::vector<size_t> fields_;
};

}  // namespace

std::shared_ptr<const TableFile> open_csv_table(const DataFile& file,
                                                const std::vector<TableColumn>& columns,
                                                const TableOptions& options,
                                                const TableHints& hints) {
  return std::make_shared<const CsvTable>(file, columns, options, hints);
}

}  // namespace actorflow
