#include "actors/jobs/table/table_layout.hpp"

#include "schema/fail.hpp"
#include "storage/tables/cells.hpp"
#include "storage/tables/table_file.hpp"

namespace actorflow {

TableLayout TableLayout::of(const TableSpec& spec) {
  const Files files{spec.train};
  TableLayout layout{.label = spec.label().name};
  const auto table = open_leading_table(files, {}, spec.reading, {.label = layout.label}).table;
  const TableSurvey first = table->describe();
  layout.decimal_commas_between = table->decimal_commas_between();
  for (const ColumnSurvey& column : first.columns) layout.names.push_back(column.name);
  const auto is_found = [&](const ColumnSpec& column) {
    return find_column(layout.names, column.name).has_value();
  };
  if (first.has_names || std::ranges::all_of(spec.columns, is_found)) return layout;
  // A job file may name the columns of a file that does not.
  require(
      spec.columns.size() == layout.names.size(),
      "{}: {} has {} columns and no header, so data.table.columns must list them all, in order, "
      "or name them by position",
      spec.place, files.description(), layout.names.size());
  for (size_t i = 0; i < layout.names.size(); ++i) layout.names[i] = spec.columns[i].name;
  return layout;
}

Dataset TableLayout::read(const Files& files, const std::vector<TableColumn>& columns,
                          TableOptions options, TableHints hints) const {
  options.names = names;
  hints.decimal_commas_between = decimal_commas_between;
  try {
    return read_table(files, columns, options, hints);
  } catch (const Error& with_label) {
    const std::optional<size_t> place = find_column(names, label);
    if (!place || std::ranges::count(columns, label, &TableColumn::name) > 0) throw;
    options.names.erase(options.names.begin() + static_cast<ptrdiff_t>(*place));
    try {
      return read_table(files, columns, options, hints);
    } catch (const Error&) {
      throw Error{with_label};
    }
  }
}

TableColumn raw_column(const ColumnSpec& column) {
  return {column.name, column.role == ColumnRole::numeric ? DType::float64 : DType::string,
          column.width};
}

}  // namespace actorflow
