#include "storage/tables/csv_sample.hpp"

#include <map>

#include "schema/fail.hpp"
#include "storage/tables/csv_syntax.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {
namespace {

constexpr size_t least_rows = 16;
constexpr size_t most_rows = 256;
/// Beyond this, two rows are enough.
constexpr size_t ample_bytes = 1 << 20;
constexpr size_t most_columns = 1 << 20;
/// Of those that fit as well, the first wins: text has more commas than it has tabs.
constexpr std::string_view delimiters = "\t;|,";

bool is_number(std::string_view text, Decimal decimal) {
  double value = 0;
  return parse_number(text, decimal, value) == Parsed::ok;
}

bool is_date_or_time(std::string_view text) {
  return text.size() >= 5 && is_digit(text.front()) &&
         text.find_first_not_of("0123456789-/.:+ TZ") == std::string_view::npos;
}

SampleCell::Kind loose_kind(std::string_view text, const MissingValues& missing) {
  const CellKind kind = kind_of_text(text, missing);
  if (kind <= CellKind::missing_word) return SampleCell::missing;
  return kind != CellKind::text || is_date_or_time(text) ? SampleCell::number : SampleCell::text;
}

size_t most_common_width(const std::vector<SampleRow>& rows) {
  std::map<size_t, size_t> counts;
  for (const SampleRow& row : rows) {
    if (!row.is_damaged && row.cells.size() > 1) ++counts[row.cells.size()];
  }
  size_t width = 1;
  for (const SampleRow& row : rows) {
    if (counts[row.cells.size()] > counts[width]) width = row.cells.size();
  }
  return width;
}

/// The start of a file, of which more is read while its rows are too long to judge by.
class Head {
 public:
  Head(const TextFile& file, const std::string& name, const TableOptions& options)
      : file_{file},
        name_{name},
        missing_{options},
        limit_{std::clamp(options.read.max_record_bytes, ample_bytes, size_t{1} << 30)},
        text_{file.head(asked_)} {}

  bool contains(char c) const { return text_.find(c, from_) != std::string::npos; }

  /// Passes over the line with which Excel is told the delimiter.
  std::optional<char> take_sep_line() {
    std::string_view line{text_.data(), find_byte(text_, 0, '\n', '\r')};
    if (line.starts_with('"')) line.remove_prefix(1);
    if (line.size() < 5 || fold_name(line.substr(0, 4)) != "sep=" ||
        std::string_view{",;\t|: ^~"}.find(line[4]) == std::string_view::npos) {
      return {};
    }
    const char delimiter = line[4];
    skip_to_line(2);
    return delimiter;
  }

  void skip_to_line(int64_t line) {
    while (line_ < line && (from_ < text_.size() || grow())) {
      const size_t end = find_byte(text_, from_, '\n', '\r');
      if (end + 1 >= text_.size() && grow()) continue;
      from_ = after_line_break(text_, end);
      ++line_;
    }
  }

  CsvSample sample(char delimiter) {
    std::vector<RawRecord> records = frame(delimiter, is_whole());
    while (records.size() < (asked_ < ample_bytes ? least_rows : 2) && grow()) {
      records = frame(delimiter, is_whole());
    }
    if (records.size() < least_rows && !is_whole()) {
      // A quote that is never closed holds back the rows after it.
      records = frame(delimiter, true);
      require(records.size() != 1, "{}: its first row is longer than the limit, `max_record_bytes`",
              name_);
      if (!records.empty()) records.pop_back();
    }
    records.resize(std::min(records.size(), most_rows));
    CsvSample sample{.delimiter = delimiter};
    CsvSplitter splitter{delimiter};
    for (const RawRecord& record : records) sample.rows.push_back(split(record, splitter));
    sample.width = most_common_width(sample.rows);
    return sample;
  }

 private:
  bool is_whole() const { return text_.size() < asked_; }

  bool grow() {
    if (is_whole() || asked_ >= limit_) return false;
    asked_ *= 4;
    text_ = file_.head(asked_);
    return true;
  }

  std::vector<RawRecord> frame(char delimiter, bool is_last) const {
    std::vector<RawRecord> records;
    Mark at{.offset = from_, .line = line_};
    csv_framer(limit_, delimiter)->cut(std::string_view{text_}.substr(from_), is_last, at, records);
    return records;
  }

  SampleRow split(const RawRecord& record, CsvSplitter& splitter) const {
    const uint64_t base = file_.first().offset;
    const size_t end = record.offset + record.bytes.size();
    SampleRow row{.begin = {.offset = base + record.offset, .line = record.line},
                  .end = {.offset = base + after_line_break(text_, end),
                          .line = record.line + count_line_breaks(record.bytes) + 1},
                  .bytes = std::string{record.bytes}};
    row.is_damaged = splitter.split(record.bytes) != nullptr || record.damage != nullptr;
    require(splitter.fields().size() <= most_columns,
            "{}, line {}: a table may have at most {} columns", name_, record.line, most_columns);
    row.quoted = splitter.quoted_fields();
    row.cells.reserve(splitter.fields().size());
    for (const std::string_view field : splitter.fields()) {
      row.cells.push_back({std::string{field}, loose_kind(field, missing_)});
    }
    return row;
  }

  const TextFile& file_;
  const std::string& name_;
  MissingValues missing_;
  size_t limit_;
  size_t asked_ = 64 << 10;
  std::string text_;
  size_t from_ = 0;
  int64_t line_ = 1;
};

/// How well a delimiter cuts the rows into a table: into as many fields each, with no other
/// delimiter left outside quotes, and with the known names. Nothing if it does not.
std::optional<double> score(const CsvSample& sample, const std::set<std::string>& known) {
  if (sample.width == 1) return {};
  size_t titles = 0;
  size_t regular = 0;
  size_t clean_cells = 0;
  size_t numbers = 0;
  size_t names = 0;
  for (const SampleRow& row : sample.rows) {
    if (regular == 0) names = std::max(names, row.cells.size() > 1 ? row.matches(known) : 0);
    if (row.cells.size() != sample.width || row.is_damaged) {
      titles += regular == 0 ? 1 : 0;
      continue;
    }
    ++regular;
    size_t clean = row.quoted;
    for (const SampleCell& cell : row.cells) {
      clean += cell.kind == SampleCell::number ||
               cell.value.find_first_of(",;\t|\"") == std::string::npos;
      numbers += sample.delimiter == ' ' && is_number(cell.value, Decimal::point);
    }
    clean_cells += std::min(clean, sample.width);
  }
  const size_t cells = regular * sample.width;
  const bool is_table = regular * 2 >= sample.rows.size() - titles && titles <= 4 * regular &&
                        (regular > 1 || sample.width > 2);
  if (sample.delimiter == ' ' && (!is_table || numbers * 2 <= cells)) return {};
  if (!is_table && sample.rows[0].cells.size() == 1) return {};
  return static_cast<double>(regular) / static_cast<double>(sample.rows.size()) +
         static_cast<double>(clean_cells) / static_cast<double>(cells) + (names > 1 ? 1 : 0);
}

/// Whether it is a name, and below that nothing but what may be numbers with decimal commas.
bool may_be_one_column(const CsvSample& by_comma) {
  const std::span<const SampleRow> rows = by_comma.rows;
  return by_comma.width == 2 && rows[0].cells.size() == 1 && !rows[0].is_damaged &&
         rows[0].cells[0].kind == SampleCell::text &&
         std::ranges::all_of(rows.subspan(1), [](const SampleRow& row) {
           return is_number(row.bytes, Decimal::comma);
         });
}

}  // namespace

size_t SampleRow::filled() const {
  return std::ranges::count_if(cells, [](const SampleCell& cell) { return !cell.value.empty(); });
}

size_t SampleRow::extent() const {
  size_t size = cells.size();
  while (size > 0 && cells[size - 1].value.empty()) --size;
  return size;
}

size_t SampleRow::count(SampleCell::Kind kind) const {
  return std::ranges::count(cells, kind, &SampleCell::kind);
}

size_t SampleRow::matches(const std::set<std::string>& names) const {
  if (names.empty()) return 0;
  std::set<std::string> found;
  for (const SampleCell& cell : cells) {
    std::string name = fold_name(cell.value);
    if (names.contains(name)) found.insert(std::move(name));
  }
  return found.size();
}

CsvSample sample_csv(const TextFile& text, const std::string& file, const TableOptions& options,
                     const std::set<std::string>& known) {
  Head head{text, file, options};
  const std::optional<char> declared = head.take_sep_line();
  head.skip_to_line(std::min(options.csv.title_lines.value_or(0), int64_t{1} << 40) + 1);
  if (options.csv.delimiter) return head.sample(*options.csv.delimiter);
  if (declared) return head.sample(*declared);

  std::optional<CsvSample> best;
  double best_score = 0;
  const auto consider = [&](char delimiter) {
    if (!head.contains(delimiter)) return;
    CsvSample sample = head.sample(delimiter);
    if (const auto points = score(sample, known); points > best_score) {
      best_score = *points;
      best = std::move(sample);
    }
  };
  std::ranges::for_each(delimiters, consider);
  if (!best) consider(' ');
  const bool is_one_column = !best;
  CsvSample sample = best ? *std::move(best) : head.sample(',');

  if (sample.delimiter == ',' && may_be_one_column(sample)) {
    const auto row = std::ranges::find_if(sample.rows, [](auto& r) { return r.cells.size() == 2; });
    require(options.csv.decimal || sample.rows[0].matches(known) > 0,
            "{}, line {}: {} may be two fields, or one number with a decimal comma. Give the "
            "decimal mark (--decimal) or the delimiter (--delimiter)",
            file, row->begin.line, quote_value(row->bytes));
    if (options.csv.decimal != '.') return head.sample(';');
  }
  if (is_one_column) sample.width = 1;
  return sample;
}

std::vector<Decimal> detect_decimals(std::span<const SampleRow> rows, size_t columns,
                                     char delimiter, Decimal presumed) {
  struct Votes {
    size_t point = 0;
    size_t comma = 0;
    size_t text = 0;
  };
  std::vector<Votes> votes(columns);
  for (const SampleRow& row : rows) {
    for (size_t i = 0; i < std::min(columns, row.cells.size()); ++i) {
      const SampleCell& cell = row.cells[i];
      if (cell.kind == SampleCell::missing) continue;
      const bool with_point = is_number(cell.value, Decimal::point);
      const bool with_comma = is_number(cell.value, Decimal::comma);
      votes[i].point += with_point && !with_comma;
      votes[i].comma += with_comma && !with_point;
      votes[i].text += !with_point && !with_comma;
    }
  }
  std::vector<Decimal> decimals;
  for (const Votes& column : votes) {
    const bool tells = std::max(column.point, column.comma) > column.text;
    const Decimal leader = column.comma > column.point ? Decimal::comma : Decimal::point;
    decimals.push_back(tells ? leader : Decimal::unknown);
  }
  const bool has_point = std::ranges::count(decimals, Decimal::point) > 0;
  const bool has_comma = std::ranges::count(decimals, Decimal::comma) > 0;
  // Between commas, and beside decimal points, "1,2" is more likely a list.
  if (has_point && delimiter == ',') std::ranges::fill(decimals, Decimal::point);
  Decimal others = has_point ? Decimal::unknown : presumed;
  if (has_point != has_comma) others = has_point ? Decimal::point : Decimal::comma;
  // Semicolons are there to leave the comma free as a decimal mark.
  if (others == Decimal::point && delimiter == ';') others = Decimal::likely_point;
  std::ranges::replace(decimals, Decimal::unknown, others);
  return decimals;
}

}  // namespace actorflow
