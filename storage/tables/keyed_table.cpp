#include "storage/tables/keyed_table.hpp"

#include <set>

#include "schema/fail.hpp"
#include "storage/records/record_reader.hpp"

namespace actorflow {
namespace {

/// Enough to meet the names of most files, and few enough to cost nothing.
constexpr size_t sample_rows = 256;

/// Adds the names in some records to those that have been met.
void add_names(const TableFile& file, std::span<const RawRecord> records,
               std::vector<std::string>& names) {
  std::vector<RawRecord> whole;
  std::ranges::copy_if(records, std::back_inserter(whole),
                       [](const RawRecord& record) { return record.damage == nullptr; });
  std::vector<Damage> damage;
  const std::set<std::string> known{names.begin(), names.end()};
  for (const ColumnSurvey& column : file.survey(whole, damage).columns) {
    if (!known.contains(column.name)) names.push_back(column.name);
  }
}

std::span<const RawRecord> sample_of(const RecordChunk& chunk) {
  return std::span{chunk.records}.first(std::min(sample_rows, chunk.records.size()));
}

}  // namespace

ColumnNames::ColumnNames(const TableFile& file, const std::vector<TableColumn>& columns,
                         size_t max_record_bytes) {
  if (columns.empty()) return;
  for (size_t i = 0; i < columns.size(); ++i) {
    exact_[columns[i].name].push_back(i);
    folded_[fold_name(columns[i].name)].push_back(i);
  }
  const std::shared_ptr<const RecordFile> borrowed{std::shared_ptr<void>{}, &file};
  std::vector<std::string> names;
  add_names(file,
            sample_of(RecordReader{borrowed, file.first(), end_of_file, max_record_bytes}.next()),
            names);
  for (const std::string& name : names) exact_.try_emplace(name);
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::optional<size_t> found = find_column(names, columns[i].name);
    if (found && exact_[names[*found]].empty()) exact_[names[*found]].push_back(i);
  }
}

std::span<const size_t> ColumnNames::columns_of(std::string_view name) const {
  if (const auto found = exact_.find(std::string{name}); found != exact_.end())
    return found->second;
  const auto found = folded_.find(fold_name(name));
  if (found == folded_.end() || found->second.size() > 1) return {};
  return found->second;
}

void require_named_columns(const Files& files, const std::vector<TableColumn>& columns,
                           const TableOptions& options, const TableHints& hints) {
  std::vector<std::string> names;
  auto sought = columns.begin();
  const auto meets_all = [&](const TableFile& table, std::span<const RawRecord> records) {
    add_names(table, records, names);
    while (sought != columns.end() && find_column(names, sought->name)) ++sought;
    return sought == columns.end();
  };
  for (const std::filesystem::path& path : files.paths()) {
    const std::shared_ptr<const TableFile> table = open_table(DataFile{path}, {}, options);
    RecordReader reader{table, table->first(), end_of_file, options.read.max_record_bytes};
    for (RecordChunk chunk = reader.next(); !chunk.records.empty(); chunk = reader.next()) {
      if (meets_all(*table, sample_of(chunk)) || meets_all(*table, chunk.records)) return;
    }
  }
  // If no row has a name, all are damaged or empty, and reading them tells more.
  if (names.empty()) return;
  std::vector<std::string> lacking;
  for (const TableColumn& column : columns) {
    if (!find_column(names, column.name)) lacking.push_back(column.name);
  }
  for (const std::string& name : lacking) {
    if (lacking.size() == columns.size() || std::ranges::count(hints.optional, name) == 0)
      fail_for_column(files.description(), names, name);
    if (!hints.on_doubt) continue;
    hints.on_doubt(fmt::format("no row of {} has the column {}, so it is taken as missing",
                               files.description(), quote_value(name)));
  }
}

CellKind kind_of_string(std::string_view text, const MissingValues& missing) {
  if (missing.among_strings(text)) return CellKind::missing;
  return missing.among_numbers(text) ? CellKind::missing_word : CellKind::text;
}

}  // namespace actorflow
