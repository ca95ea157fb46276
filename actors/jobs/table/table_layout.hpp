#pragma once

#include "actors/jobs/table/table_spec.hpp"
#include "storage/tables/table_hints.hpp"

namespace actorflow {

/// The columns of the training files, by which those of other files are found.
struct TableLayout {
  static TableLayout of(const TableSpec& spec);

  /// `read_table`, by the training files' names. Where either side has no header, columns match by
  /// position, and the files may lack the label unless it is among `columns`.
  Dataset read(const Files& files, const std::vector<TableColumn>& columns, TableOptions options,
               TableHints hints) const;

  /// Of a CSV file: in order, with those that are not used.
  std::vector<std::string> names;
  std::string label;
  /// As in `TableHints`.
  std::optional<char> decimal_commas_between{};
};

/// How a column's values are read: as float64 or as strings.
TableColumn raw_column(const ColumnSpec& column);

}  // namespace actorflow
