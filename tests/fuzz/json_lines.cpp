#include "storage/tables/json_table.hpp"
#include "tests/fuzz/fuzz.hpp"

/// The byte-order mark and the first line make it JSON Lines in UTF-8, whatever follows.
void actorflow::fuzz::read(std::string_view bytes) {
  const Files file{as_file(std::string{"\xef\xbb\xbf{\"a\": 1}\n"}.append(bytes))};
  const TableOptions options{.read = {.skip_damaged = true, .max_record_bytes = 1024}};
  const TableSurvey survey = survey_table(file, options, {.threads = 1});
  for (const DType dtype : {DType::string, DType::float32, DType::int64}) {
    std::vector<TableColumn> columns;
    for (const ColumnSurvey& column : survey.columns)
      columns.push_back({column.name, dtype, std::max<int64_t>(column.most_width, 1)});
    for (const auto open : {read_table, read_json_lists}) {
      DatasetIterator rows = open(file, columns, options).iterator({.threads = 1});
      int64_t count = 0;
      while (rows.next()) ++count;
      if (count + rows.stats().skipped != survey.rows + survey.skipped) std::abort();
    }
  }
}
