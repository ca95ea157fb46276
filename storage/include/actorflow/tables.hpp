// Tables: CSV and TSV, JSON Lines, and TFRecords of tf.Example. The content tells which a file is.
#pragma once

#include <actorflow/data_files.hpp>

namespace actorflow {

/// How a CSV file is written. What is left unset is detected, for each file by itself.
struct CsvDialect {
  std::optional<char> delimiter{};
  /// '.' or ','.
  std::optional<char> decimal{};
  std::optional<bool> header{};
  /// The lines above the header, or above the first row if there is none.
  std::optional<int64_t> title_lines{};
};

struct TableOptions {
  ReadOptions read{};
  CsvDialect csv{};
  /// The texts that stand for a missing value, besides an empty field. By default, "?", "NA" and
  /// the like: docs/tables.md lists them.
  std::optional<std::vector<std::string>> missing{};
  /// The columns of a CSV file that has no header, in order. By default they are "1", "2" and on.
  std::vector<std::string> names{};
};

struct TableColumn {
  /// Where no column has exactly this name, letter case and the spaces around it do not matter.
  std::string name;
  /// float32, float64, int64 or string. Any value can be read as a string.
  DType dtype = DType::float64;
  /// The values in a row: more than 1 only for a list in a tf.Example or in JSON.
  int64_t width = 1;
  /// Whether a row that lacks it is damaged. If not, a float is NaN and a string is empty. An int64
  /// is always required.
  bool required = false;
  /// For a string that is not missing: why it cannot be accepted, which makes the row damaged, or
  /// else an empty string. It is called from several threads.
  std::function<std::string(std::string_view)> objection{};
};

/// A component for each of `columns`: a scalar, or a vector if it is wider than 1. Other columns
/// are not parsed. Throws if the first file lacks one.
Dataset read_table(const Files& files, const std::vector<TableColumn>& columns,
                   const TableOptions& options = {});

/// What was found in one column. Each count is of rows.
struct ColumnSurvey {
  std::string name;
  int64_t missing = 0;
  int64_t numbers = 0;
  /// Those of `numbers` that are written as integers, and fit in int64.
  int64_t integers = 0;
  int64_t texts = 0;
  /// Those of `missing` that are words such as "NA", which a column of strings would keep.
  int64_t missing_words = 0;
  /// Those of `integers` that float64 would round.
  int64_t long_integers = 0;
  /// Those of `numbers` whose digits no number keeps: with a leading zero, or too many for int64.
  int64_t codes = 0;
  /// Those of `texts` that are nearly numbers, such as "$12", "12%" or an ambiguous "1,234".
  int64_t amounts = 0;
  /// Of the rows that have it: the fewest and the most values, and all their values together.
  int64_t least_width = 0;
  int64_t most_width = 0;
  int64_t values = 0;
  /// Such as `"n/k" at train.csv, line 12, column 3`. Empty if there is none.
  std::string first_number{};
  std::string first_text{};
  std::string first_code{};
};

struct TableSurvey {
  /// Of the first file, such as `CSV, GZIP, separated by ";", decimal commas, with a header`.
  std::string format;
  /// Whether the first file names its columns.
  bool has_names = true;
  int64_t rows = 0;
  /// Damaged rows, if the options have them skipped.
  int64_t skipped = 0;
  /// In the order of a CSV file, in order of appearance for JSON, and by name for tf.Example.
  std::vector<ColumnSurvey> columns{};
};

/// Reads every row. Throws if a file is no table, or if CSV files have different columns.
TableSurvey survey_table(const Files& files, const TableOptions& options = {},
                         const IteratorOptions& reading = {});

/// The column that holds every value that was found: int64 only if none is missing, and string for
/// codes such as "01234". Throws, naming a value, if it holds mostly numbers but also text, mostly
/// amounts such as "$12", or lists of several lengths.
TableColumn infer_column(const ColumnSurvey& survey);

/// Appends text as one field of a CSV row, in quotes if it needs them. Unless `raw`, text that a
/// spreadsheet would take for a formula gets an apostrophe in front.
void append_csv_text(std::string& row, std::string_view text, bool raw = false);

}  // namespace actorflow
