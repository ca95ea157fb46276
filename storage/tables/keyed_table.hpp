// What JSON Lines and tf.Example share: they have no header, and each row names its own cells.
#pragma once

#include <cmath>
#include <unordered_map>

#include "storage/tables/cells.hpp"
#include "storage/tables/table_file.hpp"

namespace actorflow {

/// Which of the wanted columns a name stands for. Another spelling of a column's name counts,
/// unless it is wanted too or the file's first rows have both.
class ColumnNames {
 public:
  ColumnNames() = default;
  /// `file` need only be able to survey.
  ColumnNames(const TableFile& file, const std::vector<TableColumn>& columns,
              size_t max_record_bytes);

  std::span<const size_t> columns_of(std::string_view name) const;

 private:
  std::unordered_map<std::string, std::vector<size_t>> exact_;
  std::unordered_map<std::string, std::vector<size_t>> folded_;
};

/// Throws unless some row of some file names each column, or it is among the optional ones of
/// `hints`. It reads only until they have been met.
void require_named_columns(const Files& files, const std::vector<TableColumn>& columns,
                           const TableOptions& options, const TableHints& hints);

/// In a format that has types, a string is never taken for a number.
CellKind kind_of_string(std::string_view text, const MissingValues& missing);
template <class T>
CellKind kind_of_number(T value, const MissingValues& missing) {
  if (std::isnan(value) || missing.has_number(value)) return CellKind::missing;
  if constexpr (std::is_integral_v<T>) return kind_of_integer(value);
  return CellKind::number;
}

}  // namespace actorflow
