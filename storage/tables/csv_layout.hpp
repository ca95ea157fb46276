#pragma once

#include "storage/tables/table_hints.hpp"
#include "storage/text/numbers.hpp"
#include "storage/text/text_file.hpp"

namespace actorflow {

/// How one CSV file is written, as given or detected.
struct CsvLayout {
  char delimiter = ',';
  /// Of the first row of data.
  Mark first{};
  /// As written. Empty if there is none.
  std::string header{};
  /// One of each for each column. A file with no rows has none.
  std::vector<std::string> names{};
  std::vector<Decimal> decimals{};
  /// A row may have this many fields, if those beyond the columns are empty.
  size_t most_fields = 0;
  /// False if "Total" is an ordinary value of the first column.
  bool may_have_totals = false;
  /// Such as `separated by ";", decimal commas, with a header`.
  std::string description{};
  /// What may not be read as it was meant.
  std::vector<std::string> doubts{};
};

bool is_word_for_totals(std::string_view text);

CsvLayout detect_csv_layout(const TextFile& text, const std::string& file,
                            const std::vector<TableColumn>& wanted, const TableOptions& options,
                            const TableHints& hints);

}  // namespace actorflow
