#include "storage/tables/csv_layout.hpp"

#include <charconv>
#include <map>

#include "schema/fail.hpp"
#include "storage/tables/csv_header.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

using Names = std::vector<std::string>;

std::optional<size_t> as_numeral(std::string_view name) {
  size_t value = 0;
  const auto result = std::from_chars(name.begin(), name.end(), value);
  if (result.ptr != name.end() || result.ec != std::errc{}) return {};
  return value;
}

Names positions(size_t count) {
  Names names;
  for (size_t i = 1; i <= count; ++i) names.push_back(std::to_string(i));
  return names;
}

bool has_all(const Names& names, const Names& wanted) {
  return std::ranges::all_of(
      wanted, [&](const std::string& name) { return find_column(names, name).has_value(); });
}

void check_dialect(const CsvDialect& dialect) {
  const char delimiter = dialect.delimiter.value_or(',');
  require(delimiter != '"' && delimiter != '\0' && !is_line_break(delimiter) &&
              static_cast<uint8_t>(delimiter) < 0x80,
          "the delimiter must be an ASCII character, and neither a quote nor a line break");
  require(!dialect.decimal || dialect.decimal == '.' || dialect.decimal == ',',
          R"(the decimal mark must be "." or ",")");
  require(dialect.title_lines.value_or(0) >= 0, "the number of title lines cannot be negative");
}

/// Which columns are asked for, and what they are called where a file does not say.
class Naming {
 public:
  Naming(const std::vector<TableColumn>& wanted, const Names& given) : given_{given} {
    for (const TableColumn& column : wanted) wanted_.push_back(column.name);
  }

  std::set<std::string> known() const {
    std::set<std::string> names;
    for (const Names* list : {&wanted_, &given_}) {
      for (const std::string& name : *list) {
        if (!as_numeral(name)) names.insert(fold_name(name));
      }
    }
    return names;
  }

  /// Whether the names are those of a file that had no header.
  bool is_positional(size_t fields) const {
    if (!given_.empty()) return given_ == positions(given_.size());
    return !wanted_.empty() && std::ranges::all_of(wanted_, [&](const std::string& name) {
      return as_numeral(name) >= size_t{1} && as_numeral(name) <= fields;
    });
  }

  HeaderClues clues(size_t fields) const {
    const auto is_numeral = [](const std::string& name) { return as_numeral(name).has_value(); };
    const bool by_position = is_positional(fields);
    return {.known = known(),
            .has_fallback = !given_.empty() || by_position,
            .expects_numerals = !by_position && std::ranges::any_of(asked(), is_numeral)};
  }

  bool takes_header(const Names& header) const {
    return !is_positional(header.size()) || has_all(header, asked());
  }

  /// For a file with between `least` and `most` columns: it may end its rows with empty fields.
  Names by_position(size_t least, size_t most, const std::string& place) const {
    if (given_.empty()) {
      for (const std::string& name : wanted_) {
        if (as_numeral(name) <= most) least = std::max(least, as_numeral(name).value_or(0));
      }
      return positions(least);
    }
    const auto fits = [&](const Names& names) {
      return names.size() >= least && names.size() <= most;
    };
    std::set<size_t> asked_for;
    for (const std::string& name : wanted_) {
      if (const auto at = find_column(given_, name)) asked_for.insert(*at);
    }
    Names subset;
    for (const size_t at : asked_for) subset.push_back(given_[at]);
    if (fits(given_)) return given_;
    require(fits(subset),
            "{}: its columns are matched by position, but it has {} where {} are expected{}. Give "
            "it those columns, in their order, or a header that names them",
            place, least, given_.size(),
            subset.empty() || subset == given_
                ? ""
                : fmt::format(" (or just the {} that are read)", subset.size()));
    return subset;
  }

 private:
  const Names& asked() const { return wanted_.empty() ? given_ : wanted_; }

  Names wanted_;
  const Names& given_;
};

/// Each is unique: those that are empty or repeated get their positions.
Names header_names(const SampleRow& header, size_t count) {
  Names names;
  std::map<std::string, int> uses;
  for (size_t i = 0; i < count; ++i) {
    std::string_view name = header.cells[i].value;
    // NumPy writes its header as a comment.
    if (i == 0 && name.starts_with("# ") && header.bytes.starts_with('#')) name.remove_prefix(2);
    ++uses[names.emplace_back(trim_spaces(name))];
  }
  for (size_t i = 0; i < count; ++i) {
    if (!names[i].empty() && uses[names[i]] == 1) continue;
    const std::string stem = names[i].empty() ? "unnamed" : names[i];
    names[i] = fmt::format("{} ({})", stem, i + 1);
    while (uses[names[i]]++ > 0) names[i] += '\'';
  }
  return names;
}

/// Of the columns that have a name or a value. Every row has `fields` fields, unless it is damaged.
size_t count_columns(std::span<const SampleRow> rows, size_t fields) {
  size_t count = 1;
  for (const SampleRow& row : rows) {
    if (row.cells.size() == fields) count = std::max(count, row.extent());
  }
  return count;
}

/// A separator at the end of a row is a habit if a tenth of the rows have it, and else is damage.
size_t most_fields(std::span<const SampleRow> rows, size_t columns) {
  std::map<size_t, size_t> counts;
  size_t most = columns;
  for (const SampleRow& row : rows) {
    if (row.extent() <= columns && ++counts[row.cells.size()] * 10 >= rows.size()) {
      most = std::max(most, row.cells.size());
    }
  }
  return most;
}

/// Units such as "kg" are refused as text among numbers, but dashes would pass for missing values.
bool starts_with_dashes(std::span<const SampleRow> data) {
  if (data.size() < 2 || data[0].cells.size() < 2 || data[0].is_damaged) return false;
  for (size_t i = 0; i < data[0].extent(); ++i) {
    const std::string& value = data[0].cells[i].value;
    const bool is_above_text =
        i < data[1].cells.size() && data[1].cells[i].kind == SampleCell::text;
    if (!value.empty() && (value != "-" || is_above_text)) return false;
  }
  return data[1].count(SampleCell::number) > 0;
}

void choose_decimals(std::span<const SampleRow> data, const CsvDialect& dialect,
                     const TableHints& hints, CsvLayout& layout) {
  if (!dialect.decimal) {
    Decimal presumed = layout.delimiter == ';' ? Decimal::unknown : Decimal::likely_point;
    if (const std::optional<char> between = hints.decimal_commas_between)
      presumed = between == layout.delimiter && between != ',' ? Decimal::comma : Decimal::unknown;
    layout.decimals = detect_decimals(data, layout.names.size(), layout.delimiter, presumed);
    return;
  }
  layout.decimals.assign(layout.names.size(),
                         dialect.decimal == ',' ? Decimal::comma : Decimal::point);
  if (dialect.decimal != ',' || layout.delimiter != ',') return;
  for (const SampleRow& row : data) {
    for (const SampleCell& cell : row.cells) {
      double value = 0;
      if (parse_number(cell.value, Decimal::unknown, value) != Parsed::ambiguous ||
          cell.value.find('.') == std::string::npos)
        continue;
      parse_number(cell.value, Decimal::comma, value);
      layout.doubts.push_back(
          fmt::format("{} on line {} is read as {}, since --decimal holds for every file",
                      quote_value(cell.value), row.begin.line, value));
      return;
    }
  }
}

std::string describe(const CsvLayout& layout, const TableStart& start, int64_t title_lines) {
  std::string text = layout.names.size() == 1
                         ? "one column"
                         : "separated by " + quote_value({&layout.delimiter, 1});
  if (std::ranges::count(layout.decimals, Decimal::comma) > 0) text += ", decimal commas";
  if (title_lines > 0) {
    text += fmt::format(", {} title line{}", title_lines, title_lines == 1 ? "" : "s");
  }
  text += start.is_header ? ", with a header" : ", with no header";
  if (start.is_assumed) {
    text += start.is_header ? " (assumed: if it is data, use --no-header)"
                            : " (assumed: if it has one, use --header)";
  }
  return text;
}

}  // namespace

bool is_word_for_totals(std::string_view text) {
  if (text.ends_with(':')) text.remove_suffix(1);
  const std::string word = fold_name(text);
  return word == "total" || word == "totals" || word == "grand total";
}

CsvLayout detect_csv_layout(const TextFile& text, const std::string& file,
                            const std::vector<TableColumn>& wanted, const TableOptions& options,
                            const TableHints& hints) {
  const CsvDialect& dialect = options.csv;
  check_dialect(dialect);
  const Naming naming{wanted, options.names};
  const CsvSample sample = sample_csv(text, file, options, naming.known());
  CsvLayout layout{.delimiter = sample.delimiter, .first = text.first(), .description = "empty"};
  if (sample.rows.empty()) {
    require(dialect.title_lines.value_or(0) == 0 || text.head(1).empty(),
            "{} has no row after its {} title lines (--title-lines)", file,
            dialect.title_lines.value_or(0));
    return layout;
  }

  HeaderClues clues = naming.clues(sample.width);
  if (!as_numeral(hints.label)) clues.label = fold_name(hints.label);
  const TableStart start = find_table_start(sample, file, dialect, clues);
  const auto table = std::span{sample.rows}.subspan(start.row);
  const auto data = table.subspan(start.is_header ? 1 : 0);
  const SampleRow& top = table[0];
  const std::string place = fmt::format("{}, line {}", file, top.begin.line);
  const size_t fields = start.is_header ? top.cells.size() : sample.width;
  require(!start.is_header || !top.is_damaged,
          "{}, column {}: the header is damaged, as by a quote that is not closed", place,
          top.cells.size() + 1);
  const size_t columns = count_columns(table, fields);
  if (start.is_header) {
    layout.header = top.bytes;
    layout.names = header_names(top, columns);
  }
  if (!start.is_header || !naming.takes_header(layout.names)) {
    layout.names = naming.by_position(columns, fields, place);
    if (start.is_header) {
      layout.doubts.emplace_back(
          "its columns are matched by position, and not by the names in its header, since the "
          "training data had none");
    }
  }
  const bool has_units = start.is_header && !hints.label.empty() && starts_with_dashes(data);
  layout.first = has_units ? data[0].end : start.is_header ? top.end : top.begin;
  layout.most_fields = std::max(fields, most_fields(data, layout.names.size()));
  choose_decimals(data, dialect, hints, layout);
  if (start.is_assumed || (start.row > 0 && hints.label.empty())) {
    layout.doubts.push_back(
        fmt::format("its data is taken to begin on line {}", layout.first.line));
  }
  const bool has_titles = start.row > 0 || dialect.title_lines;
  layout.description = describe(layout, start, has_titles ? top.begin.line - 1 : 0);
  if (has_units) layout.description += " and a row of dashes for units";
  layout.may_have_totals =
      data.size() > 2 &&
      std::ranges::none_of(data.first(data.size() - 1), [](const SampleRow& row) {
        return !row.cells.empty() && is_word_for_totals(row.cells[0].value);
      });
  return layout;
}

}  // namespace actorflow
