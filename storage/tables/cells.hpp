// What the formats of tables share: the rules for names, missing values and the types of cells.
#pragma once

#include <algorithm>
#include <array>

#include <actorflow/tables.hpp>

#include "storage/dataset/rows.hpp"
#include "storage/text/numbers.hpp"

namespace actorflow {

/// In lower case and without the spaces around it. Names that are equal in this form match.
std::string fold_name(std::string_view name);
/// The one of `names` that is exactly `wanted`, or else matches it. Throws if several match.
std::optional<size_t> find_column(std::span<const std::string> names, std::string_view wanted);
/// Throws `not_found`, with the names that `file` does have. Of a CSV file, those may be wrong.
[[noreturn]] void fail_for_column(std::string_view file, std::span<const std::string> names,
                                  std::string_view wanted, bool is_csv = false);

/// In quotes, shortened and with control characters escaped, for a message.
std::string quote_value(std::string_view text);

/// The texts that stand for no value.
class MissingValues {
 public:
  explicit MissingValues(const TableOptions& options);

  bool among_strings(std::string_view text) const {
    if (text.empty()) return true;
    return (lengths_[static_cast<uint8_t>(text[0])] >> text.size() % 8 & 1) != 0 && is_listed(text);
  }
  /// Those, and words such as "NA" that may be real where the values are strings.
  bool among_numbers(std::string_view text, Decimal decimal = Decimal::likely_point) const;
  /// Whether one of them spells this number.
  bool has_number(double value) const { return std::ranges::count(numbers_, value) > 0; }
  bool has_number(int64_t value) const { return has_number(static_cast<double>(value)); }
  bool has_number(float value) const {
    return std::ranges::any_of(numbers_, [&](double n) { return static_cast<float>(n) == value; });
  }

  /// Whether one of them, such as "-999", would otherwise be read as a number.
  bool may_be_numbers() const { return !is_default_; }

 private:
  bool is_listed(std::string_view text) const;

  std::vector<std::string> everywhere_;
  std::vector<double> numbers_;
  bool is_default_;
  /// For each first byte, a bit for each length, modulo 8: most texts need no comparison.
  std::array<uint8_t, 256> lengths_{};
};

/// Collects the cells of one chunk, a row at a time and in any order within a row. A call that
/// returns false has set `problem`; the row must then be dropped.
class RowBuilder {
 public:
  /// `columns` and `missing` must outlive it. At most `most_rows` rows may be begun.
  RowBuilder(const std::vector<TableColumn>& columns, const MissingValues& missing,
             size_t most_rows);

  void set_decimal(size_t column, Decimal decimal) { slots_[column].decimal = decimal; }

  /// Each adds one value to a column of the current row, as the column's dtype. A column that gets
  /// none is missing. Text is parsed if the column holds numbers, and may stand for no value.
  bool add_text(size_t column, std::string_view text);
  bool add_integer(size_t column, int64_t value);
  /// NaN is a missing value.
  bool add_number(size_t column, double value);
  bool add_number(size_t column, float value);

  /// Keeps the row, unless a column lacks a required value or has fewer than its width.
  bool end_row();
  void drop_row();

  /// Such as `"n/k" is not a number`. The caller adds the place and the column's name.
  const std::string& problem() const { return problem_; }
  size_t problem_column() const { return problem_column_; }

  Rows finish() &&;

 private:
  struct Slot {
    const TableColumn* column;
    Tensor values;
    void* data;
    /// In the current row.
    int64_t filled = 0;
    Decimal decimal = Decimal::likely_point;
  };

  template <class T>
  T& next_value(Slot& slot);
  template <class T>
  bool add_parsed(Slot& slot, std::string_view text);
  template <class T>
  bool add_real(Slot& slot, T value);
  bool add_string(Slot& slot, std::string_view text);
  bool add_missing(Slot& slot, std::string_view text);
  bool has_room(const Slot& slot);
  bool refuse(const Slot& slot, std::string problem);
  bool refuse_more(const Slot& slot);
  bool refuse_text(const Slot& slot, Parsed parsed, std::string_view text);

  std::vector<Slot> slots_;
  const MissingValues& missing_;
  int64_t rows_ = 0;
  std::string problem_;
  size_t problem_column_ = 0;
};

/// Of a list, the last in this order among its values.
enum class CellKind {
  missing,
  missing_word,  ///< Missing among numbers, but not among strings.
  integer,
  long_integer,  ///< Fits in int64, but not in float64.
  number,
  code,    ///< Digits that no number keeps: with a leading zero, or too many for int64.
  amount,  ///< Text that is nearly a number, such as $12 or an ambiguous 1,234.
  text,
};

CellKind kind_of_text(std::string_view text, const MissingValues& missing,
                      Decimal decimal = Decimal::likely_point);
CellKind kind_of_integer(int64_t value);

/// Counts one row's cell of `width` values. If it is the column's first number, code or text, the
/// result points to the example, which the caller fills in: `"n/k" at a.jsonl, line 12`.
[[nodiscard]] std::string* count_cell(ColumnSurvey& column, CellKind kind, int64_t width = 1);

}  // namespace actorflow
