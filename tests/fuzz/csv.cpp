#include <actorflow/tables.hpp>

#include "tests/fuzz/fuzz.hpp"

void actorflow::fuzz::read(std::string_view bytes) {
  const Files file{as_file(bytes)};
  const TableOptions options{.read = {.skip_damaged = true, .max_record_bytes = 256}};
  const TableSurvey survey = survey_table(file, options, {.threads = 1});
  for (const DType dtype : {DType::string, DType::float32, DType::int64}) {
    std::vector<TableColumn> columns;
    for (const ColumnSurvey& column : survey.columns) columns.push_back({column.name, dtype});
    DatasetIterator rows = read_table(file, columns, options).batch(64).iterator({.threads = 1});
    while (rows.next()) continue;
  }
  for (const ColumnSurvey& column : survey.columns) infer_column(column);
}
