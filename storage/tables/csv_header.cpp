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

class StartFinder {
 public:
  StartFinder(const CsvSample& sample, const CsvDialect& dialect, const HeaderClues& clues)
      : rows_{sample.rows},
        clues_{clues},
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

  /// The fullest row of names above the first row that is clearly data.
  std::optional<size_t> by_types() const {
    std::optional<size_t> best;
    const auto rank = [&](size_t i) { return std::pair{is_full_width(i), rows_[i].filled()}; };
    for (size_t i = 0; i < candidates_; ++i) {
      const bool is_numbered = has_numbered_names(i);
      if (!is_numbered && is_clearly_data(i)) break;
      if (!is_numbered && !has_names_over_numbers(i)) continue;
      const bool is_set_apart = best && (rows_[*best].end.line < rows_[*best + 1].begin.line ||
                                         rows_[*best].bytes.starts_with('#'));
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
    return first_other_than([&](size_t i) { return is_title(i); });
  }

  /// For a row that no column of numbers tells about. A name does not come again among its values.
  TableStart by_values(size_t index) const {
    const SampleRow& row = rows_[index];
    const TableStart data{.row = first_data()};
    if (row.matches(clues_.known) > 0) return {.row = index, .is_header = true};
    size_t category_columns = 0;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      const SampleCell& cell = row.cells[column];
      if (cell.value.empty()) continue;
      const std::vector<std::string_view> below = values_below(index, column);
      const std::set<std::string_view> distinct{below.begin(), below.end()};
      if (cell.kind == SampleCell::number || distinct.contains(cell.value)) return data;
      category_columns += below.size() >= 10 * std::max<size_t>(distinct.size(), 2);
    }
    if (category_columns > (clues_.has_fallback ? 1 : 0)) return {.row = index, .is_header = true};
    if (clues_.has_fallback) return {.row = data.row, .is_assumed = true};
    return {.row = index, .is_header = true, .is_assumed = true};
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
  if (const auto row = finder.by_types()) return {.row = *row, .is_header = true};
  const size_t index = finder.first_full_row();
  if (dialect.header == true) return {.row = index, .is_header = true};

  const Fit fit = finder.fit(index);
  const SampleRow& row = sample.rows[index];
  if (fit.numbers > fit.texts || row.is_damaged) return {.row = finder.first_data()};
  if (fit.numbers == 0) return finder.by_values(index);
  if (row.matches(clues.known) > 0) return {.row = index, .is_header = true};
  std::string scratch;
  require(clues.has_fallback,
          "{}, line {}: {} may be a header or data, since it has both text and numbers above "
          "columns of numbers. Say which it is (--header or --no-header)",
          file, row.begin.line, quote_value(as_utf8(row.bytes, scratch)));
  return {.row = finder.first_data()};
}

}  // namespace actorflow
