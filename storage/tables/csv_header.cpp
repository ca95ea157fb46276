#include "storage/tables/csv_header.hpp"

#include <charconv>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// The most rows that may be titles, unless the options say how many are.
constexpr size_t most_titles = 100;

std::optional<int64_t> as_integer(std::string_view text) {
  int32_t value = 0;
  const auto result = std::from_chars(text.begin(), text.end(), value);
  if (result.ptr != text.end() || result.ec != std::errc{}) return {};
  return value;
}

/// The columns of a row's numbers, if it has several and they count up in ones.
std::vector<size_t> counting_columns(const SampleRow& row) {
  std::vector<size_t> columns;
  std::optional<int64_t> last;
  for (size_t i = 0; i < row.cells.size(); ++i) {
    if (row.cells[i].kind != SampleCell::number) continue;
    const auto value = as_integer(row.cells[i].value);
    if (!value || (last && *value != *last + 1)) return {};
    last = value;
    columns.push_back(i);
  }
  return columns.size() > 1 ? columns : std::vector<size_t>{};
}

/// A row's cells in the columns that hold numbers below it.
struct Fit {
  size_t numbers = 0;
  size_t texts = 0;
};

/// A row's cells of text in the columns that hold text below it.
struct Recurrence {
  /// Those that come again in their columns, as a name seldom does.
  size_t repeated = 0;
  /// Those that do not, though their columns have few different values.
  size_t novel = 0;
};

class StartFinder {
 public:
  StartFinder(const CsvSample& sample, const CsvDialect& dialect, const HeaderClues& clues)
      : rows_{sample.rows},
        clues_{clues},
        delimiter_{sample.delimiter},
        candidates_{dialect.title_lines ? 1 : std::min(rows_.size(), most_titles)} {
    for (const SampleRow& row : rows_) {
      if (row.cells.size() == sample.width) width_ = std::max(width_, row.extent());
    }
    measure_fits();
  }

  const Fit& fit(size_t row) const { return fits_[row]; }

  /// The first row that has most of the known names.
  std::optional<size_t> by_names() const {
    std::optional<size_t> best;
    size_t most = 1;
    for (size_t i = 0; i < candidates_; ++i) {
      const size_t matches = rows_[i].matches(clues_.known);
      if (matches > most && matches * 2 > std::min(clues_.known.size(), rows_[i].filled())) {
        most = matches;
        best = i;
      }
    }
    return best;
  }

  /// The first row above the data that has the label's name, or `likeliest` if that has it.
  std::optional<size_t> by_label(std::optional<size_t> likeliest) const {
    if (clues_.label.empty() || clues_.has_fallback) return {};
    const std::set<std::string> label{clues_.label};
    if (likeliest && rows_[*likeliest].matches(label) > 0) return likeliest;
    const size_t first = first_full_row();
    for (size_t i = 0; i < candidates_ && !is_clearly_data(i); ++i) {
      if (!is_full_width(i) || is_title(i)) continue;
      if (i > first && fits_[i].texts == 0 && is_like_data(i)) break;
      if (rows_[i].matches(label) > 0) return i;
    }
    return {};
  }

  /// The fullest row of names above the first row that is clearly data.
  std::optional<size_t> by_types() const {
    std::optional<size_t> best;
    const auto rank = [&](size_t i) { return std::pair{is_full_width(i), rows_[i].filled()}; };
    for (size_t i = 0; i < candidates_; ++i) {
      const bool is_numbered = has_numbered_names(i);
      if (!is_numbered && is_clearly_data(i)) break;
      if (!is_numbered && !has_names_over_numbers(i)) continue;
      if (!is_numbered && recurs_like_data(i)) break;
      const bool is_set_apart =
          best && (has_gap_below(*best) || is_prose(*best) || rows_[*best].bytes.starts_with('#'));
      if (!best || rank(i) > rank(*best) || (rank(i) == rank(*best) && is_set_apart)) best = i;
    }
    return best;
  }

  /// Where nothing above is a header, only what cannot be data is a title.
  size_t first_data() const {
    return first_other_than(
        [&](size_t i) { return is_title(i) && (!is_full_width(i) || fits_[i].texts > 0); });
  }

  size_t first_full_row() const {
    return first_other_than([&](size_t i) { return is_title(i) || is_caption(i); });
  }

  /// For a row that has no number above numbers. Nothing if it is as much like names as like data.
  std::optional<TableStart> by_values(size_t index) const {
    const SampleRow& row = rows_[index];
    const TableStart data{.row = first_data()};
    const TableStart header{.row = index, .is_header = true};
    const TableStart assumed_data{.row = data.row, .is_assumed = true};
    const TableStart assumed_header{.row = index, .is_header = true, .is_assumed = true};
    const auto [repeated, novel] = recurrence(index);
    if (row.matches(clues_.known) > repeated) return header;
    if (row.count(SampleCell::number) > 0) return data;
    if (repeated == 0) {
      if (novel > (clues_.has_fallback ? 1 : 0)) return header;
      return clues_.has_fallback ? assumed_data : assumed_header;
    }
    const size_t names = novel + fits_[index].texts;
    if (names < repeated) return data;
    if (clues_.has_fallback) return assumed_data;
    if (names > repeated) return assumed_header;
    return fits_[index].texts > 0 ? std::nullopt : std::optional{assumed_data};
  }

 private:
  void measure_fits() {
    std::vector<Fit> below;
    fits_.resize(rows_.size());
    for (size_t i = rows_.size(); i-- > 0;) {
      const std::vector<SampleCell>& cells = rows_[i].cells;
      if (cells.empty()) continue;
      below.resize(std::max(below.size(), cells.size()));
      const bool counts = width_ == 1 || rows_[i].extent() > 1 || cells[0].kind != SampleCell::text;
      for (size_t column = 0; column < cells.size(); ++column) {
        Fit& seen = below[column];
        const bool is_number = cells[column].kind == SampleCell::number;
        const bool is_text = cells[column].kind == SampleCell::text;
        fits_[i].numbers += is_number && seen.numbers >= seen.texts;
        fits_[i].texts += is_text && seen.numbers > 0 && seen.numbers >= seen.texts;
        seen.numbers += counts && is_number;
        seen.texts += counts && is_text;
      }
    }
  }

  template <class Test>
  size_t first_other_than(const Test& test) const {
    for (size_t i = 0; i < candidates_; ++i) {
      if (!test(i)) return i;
    }
    return 0;
  }

  std::vector<std::string_view> values_below(size_t index, size_t column) const {
    std::vector<std::string_view> values;
    for (const SampleRow& row : rows_.subspan(index + 1)) {
      if (column < row.cells.size() && row.cells[column].kind != SampleCell::missing) {
        values.emplace_back(row.cells[column].value);
      }
    }
    return values;
  }

  Recurrence recurrence(size_t index) const {
    const SampleRow& row = rows_[index];
    Recurrence found;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (row.cells[column].kind != SampleCell::text) continue;
      std::set<std::string_view> distinct;
      size_t texts = 0;
      size_t numbers = 0;
      for (const SampleRow& other : rows_.subspan(index + 1)) {
        // Files that are joined repeat their header.
        if (column >= other.cells.size() || (fits_[index].texts > 0 && other.bytes == row.bytes))
          continue;
        const SampleCell& cell = other.cells[column];
        numbers += cell.kind == SampleCell::number;
        texts += cell.kind == SampleCell::text;
        if (cell.kind == SampleCell::text) distinct.insert(cell.value);
      }
      if (numbers >= texts) continue;
      const bool is_repeated = distinct.contains(row.cells[column].value);
      found.repeated += is_repeated;
      found.novel += !is_repeated && texts >= 10 * std::max<size_t>(distinct.size(), 2);
    }
    return found;
  }

  bool is_like_data(size_t i) const {
    const Recurrence found = recurrence(i);
    return found.repeated > found.novel;
  }

  /// Whether its values that come again make up for its text above numbers.
  bool recurs_like_data(size_t i) const {
    const Recurrence found = recurrence(i);
    return is_full_width(i) && found.repeated + fits_[i].numbers >= found.novel + fits_[i].texts;
  }

  bool has_gap_below(size_t i) const {
    return i + 1 < rows_.size() && rows_[i].end.line < rows_[i + 1].begin.line;
  }

  /// Whether it has spaces after its delimiters, unlike the next row.
  bool is_prose(size_t i) const {
    const auto is_spaced = [&](const SampleRow& row) {
      return row.bytes.find(std::string{delimiter_, ' '}) != std::string::npos;
    };
    return i + 1 < rows_.size() && rows_[i].quoted == 0 && is_spaced(rows_[i]) &&
           !is_spaced(rows_[i + 1]);
  }

  /// A title that has as many fields as the names below it, in a table of text.
  bool is_caption(size_t i) const {
    const bool has_gap = has_gap_below(i) && !has_gap_below(i + 1);
    if ((!has_gap && !is_prose(i)) || rows_[i].is_damaged) return false;
    if (fits_[i].numbers > 0 || rows_[i + 1].count(SampleCell::number) > 0) return false;
    const Recurrence next = recurrence(i + 1);
    return next.repeated == 0 && (next.novel > 0 || (has_gap && is_prose(i)));
  }

  bool is_full_width(size_t i) const {
    return rows_[i].cells.size() >= width_ && rows_[i].extent() <= width_;
  }

  /// A comment, or text with few fields after it. A damaged row is never passed over.
  bool is_title(size_t i) const {
    const SampleRow& row = rows_[i];
    if (row.is_damaged) return false;
    if (row.bytes.starts_with('#') && (!is_full_width(i) || row.bytes.starts_with("# "))) {
      return true;
    }
    const bool is_short = !is_full_width(i) && row.extent() * 2 < width_ &&
                          (fits_[i].numbers == 0 || fits_[i].texts > 0);
    return width_ > 1 && row.cells[0].kind == SampleCell::text && (row.extent() == 1 || is_short);
  }

  bool is_clearly_data(size_t i) const {
    return is_full_width(i) && fits_[i].numbers > fits_[i].texts &&
           rows_[i].filled() * 2 > width_ && !is_title(i);
  }

  bool has_names_over_numbers(size_t i) const {
    const SampleRow& row = rows_[i];
    if (row.is_damaged || fits_[i].texts <= fits_[i].numbers) return false;
    if (!is_full_width(i)) return row.filled() > 1 && !is_title(i);
    return row.extent() * 2 > width_;
  }

  /// Such as 0, 1, 2, which pandas writes, or a run of years.
  bool has_numbered_names(size_t index) const {
    const std::vector<size_t> columns = counting_columns(rows_[index]);
    if (columns.empty() || !is_full_width(index)) return false;
    const int64_t first = *as_integer(rows_[index].cells[columns[0]].value);
    const bool are_years = first >= 1900 && first <= 2100;
    if (!are_years && first != 0 && first != 1) return false;
    if (clues_.expects_numerals) return true;
    const auto below = rows_.subspan(index + 1);
    if (below.size() < 3 || std::ranges::any_of(below, [&](const SampleRow& row) {
          return counting_columns(row) == columns;
        })) {
      return false;
    }
    return columns.size() >= 6 || std::ranges::any_of(columns, [&](size_t column) {
             const auto values = values_below(index, column);
             return !values.empty() && std::ranges::none_of(values, [&](std::string_view text) {
               const auto value = as_integer(text);
               return value && (!are_years || std::abs(*value - first) < 200);
             });
           });
  }

  std::span<const SampleRow> rows_;
  const HeaderClues& clues_;
  char delimiter_;
  size_t candidates_;
  /// Without the empty fields that end every row.
  size_t width_ = 1;
  std::vector<Fit> fits_;
};

}  // namespace

TableStart find_table_start(const CsvSample& sample, const std::string& file,
                            const CsvDialect& dialect, const HeaderClues& clues) {
  const StartFinder finder{sample, dialect, clues};
  if (dialect.header == false) return {.row = finder.first_data()};
  if (const auto row = finder.by_names()) return {.row = *row, .is_header = true};
  const std::optional<size_t> typed = finder.by_types();
  if (const auto row = finder.by_label(typed)) return {.row = *row, .is_header = true};
  if (typed) return {.row = *typed, .is_header = true};
  const size_t index = finder.first_full_row();
  if (dialect.header == true) return {.row = index, .is_header = true};

  const Fit fit = finder.fit(index);
  const SampleRow& row = sample.rows[index];
  if (fit.numbers > fit.texts || row.is_damaged) return {.row = finder.first_data()};
  if (const auto start = fit.numbers == 0 ? finder.by_values(index) : std::nullopt) return *start;
  if (row.matches(clues.known) > 0) return {.row = index, .is_header = true};
  std::string scratch;
  require(clues.has_fallback,
          "{}, line {}: {} may be a header or data, since it has text above a column of numbers, "
          "but also values like those below. Say which it is (--header or --no-header), or where "
          "the table begins (--title-lines)",
          file, row.begin.line, quote_value(as_utf8(row.bytes, scratch)));
  return {.row = finder.first_data()};
}

}  // namespace actorflow
