// Reading a table with what a job knows of it, beyond its options.
#pragma once

#include <actorflow/tables.hpp>

namespace actorflow {

struct TableHints {
  /// The column that is learned, if every useful row has it. A header has this name, unless it is a
  /// position, and a row of dashes below the header is passed over.
  std::string label{};
  /// If a related file has decimal commas, "5.000" is not presumed to have a decimal point. It is
  /// 5000 in a file with this delimiter, unless that is a comma, and is otherwise ambiguous.
  std::optional<char> decimal_commas_between{};
  /// The columns that JSON Lines and tf.Examples may lack in every row.
  std::vector<std::string> optional{};
  /// Is told, before any row is read, of what may not be read as it was meant.
  WarningHandler on_doubt{};
  /// Whether rows of only separators are among that. Counting them takes a pass over the files.
  bool counts_empty_rows = false;
};

Dataset read_table(const Files& files, const std::vector<TableColumn>& columns,
                   const TableOptions& options, const TableHints& hints);
TableSurvey survey_table(const Files& files, const TableOptions& options,
                         const IteratorOptions& reading, const TableHints& hints);

}  // namespace actorflow
