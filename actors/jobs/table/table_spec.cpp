#include "actors/jobs/table/table_spec.hpp"

#include <array>
#include <set>

#include "actors/jobs/embedding_layer.hpp"
#include "actors/jobs/job_file.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

constexpr std::array<std::string_view, 3> task_names{"binary", "multiclass", "regression"};
constexpr std::array<std::string_view, 5> role_names{"numeric", "categorical", "label", "ignore",
                                                     "key"};

template <class Enum, size_t Count>
Enum read_enum(const Settings& table, std::string_view key,
               const std::array<std::string_view, Count>& names) {
  const std::string name = table.choice(key, {names.begin(), names.end()});
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

int64_t read_bounded(const Settings& table, std::string_view key, int64_t least, int64_t most,
                     int64_t fallback) {
  const int64_t value = table.integer(key, least, fallback);
  if (value > most) table.reject(key, fmt::format("must be at most {}", most));
  return value;
}

std::vector<std::filesystem::path> read_patterns(const Settings& table, std::string_view key) {
  std::vector<std::filesystem::path> patterns = table.paths(key);
  if (!patterns.empty()) located_at(table.place(key), [&] { return Files{patterns}; });
  return patterns;
}

std::vector<ColumnSpec> read_columns(const Settings& table) {
  std::vector<ColumnSpec> columns;
  std::set<std::string> names;
  for (const Settings& entry : table.tables("columns")) {
    entry.allow({"name", "type", "width"});
    const ColumnSpec column{entry.text("name"), read_enum<ColumnRole>(entry, "type", role_names),
                            read_bounded(entry, "width", 1, 1 << 24, 1)};
    if (column.role != ColumnRole::ignore && !names.insert(column.name).second)
      entry.reject("name", "is that of an earlier column");
    if (column.role == ColumnRole::label && column.width > 1)
      entry.reject("width", "must be 1 for the label");
    columns.push_back(column);
  }
  if (std::ranges::count(columns, ColumnRole::label, &ColumnSpec::role) != 1)
    table.reject("columns", "must have exactly one whose type is \"label\"");
  if (names.size() < 2) table.reject("columns", "must have one that is numeric or categorical");
  return columns;
}

TableOptions read_reading(const Settings& table) {
  TableOptions options;
  if (table.has("delimiter")) {
    const std::string text = table.text("delimiter");
    if (text.size() != 1 || text.find_first_of("\"\r\n") != std::string::npos)
      table.reject("delimiter", "must be one ASCII character other than a quote");
    options.csv.delimiter = text[0];
  }
  if (table.has("decimal")) options.csv.decimal = table.choice("decimal", {".", ","})[0];
  if (table.has("header")) options.csv.header = table.boolean("header", true);
  if (table.has("title_lines")) options.csv.title_lines = table.integer("title_lines", 0);
  if (table.has("missing")) options.missing = table.texts("missing");
  ReadOptions& read = options.read;
  read.skip_damaged = table.boolean("skip_damaged", false);
  read.max_record_bytes = table.integer("max_record_bytes", 1, read.max_record_bytes);
  return options;
}

GrowingTableOptions read_keys(const Settings& keys, int64_t units) {
  keys.allow({"units", "admit_after", "candidates", "max_keys", "max_age", "parts"});
  const int64_t parts = read_bounded(keys, "parts", 1, most_partitions, 1);
  return {
      .key_dtype = DType::string,
      .units = read_bounded(keys, "units", 1, 4096, units),
      .admit_after = read_bounded(keys, "admit_after", 1, 0xffff, 1),
      .candidates = read_bounded(keys, "candidates", 1, 1 << 30, GrowingTableOptions{}.candidates),
      .max_keys = keys.has("max_keys") ? keys.integer("max_keys", parts) : 0,
      .max_age = keys.has("max_age") ? keys.integer("max_age", 1) : 0,
      .parts = parts};
}

/// What a table with no files must be told, since it cannot be fitted.
void check_declarations(const Settings& table, const TableSpec& spec) {
  const bool needs_classes = spec.train.empty() && spec.task != TableTask::regression;
  if (table.has("classes") && !needs_classes)
    table.reject("classes", "goes only with a task of classes that has no files to train on");
  if (!spec.train.empty()) return;
  if (std::ranges::count(spec.columns, ColumnRole::categorical, &ColumnSpec::role) > 0)
    table.reject("train", "is missing, so each categorical column must have the type \"key\"");
  if (!needs_classes) return;
  const std::set<std::string> distinct{spec.classes.begin(), spec.classes.end()};
  if (distinct.size() < 2 || distinct.size() < spec.classes.size() || distinct.contains("") ||
      (spec.task == TableTask::binary && distinct.size() > 2)) {
    table.reject("classes", "must list the label's values, each once, since train is missing");
  }
  if (table.has("positive")) table.reject("positive", "is the second of classes: leave it out");
}

}  // namespace

std::string_view to_string(TableTask task) { return task_names.at(static_cast<size_t>(task)); }
std::string_view to_string(ColumnRole role) { return role_names.at(static_cast<size_t>(role)); }

TableSpec TableSpec::read(const Settings& table) {
  table.allow({"train",
               "validation",
               "test",
               "columns",
               "task",
               "positive",
               "exact_classes",
               "max_categories",
               "bins",
               "embedding_units",
               "embedding_partitions",
               "delimiter",
               "decimal",
               "header",
               "title_lines",
               "missing",
               "skip_damaged",
               "max_record_bytes",
               "classes",
               "keys"});
  TableSpec spec{
      .train = read_patterns(table, "train"),
      .validation = read_patterns(table, "validation"),
      .test = read_patterns(table, "test"),
      .reading = read_reading(table),
      .columns = read_columns(table),
      .task = read_enum<TableTask>(table, "task", task_names),
      .classes = table.texts("classes"),
      .positive = table.text("positive", ""),
      .exact_classes = table.boolean("exact_classes", false),
      .max_categories = read_bounded(table, "max_categories", 1, 1 << 24, default_max_categories),
      .bins = read_bounded(table, "bins", 0, 1024, 0),
      .embedding_units = read_bounded(table, "embedding_units", 1, 4096, 8),
      .embedding_partitions = read_bounded(table, "embedding_partitions", 1, most_partitions, 1),
      .place = table.place()};
  spec.keys = read_keys(table.table("keys"), spec.embedding_units);
  check_declarations(table, spec);
  if (table.has("positive") && spec.task != TableTask::binary)
    table.reject("positive", "goes only with the task \"binary\"");
  return spec;
}

const ColumnSpec& TableSpec::label() const {
  return *std::ranges::find(columns, ColumnRole::label, &ColumnSpec::role);
}

std::vector<ColumnSpec> TableSpec::features() const {
  std::vector<ColumnSpec> used = columns;
  std::erase_if(used, [](const ColumnSpec& column) {
    return column.role == ColumnRole::label || column.role == ColumnRole::ignore;
  });
  return used;
}

std::string TableSpec::description() const {
  const std::vector<ColumnSpec> used = features();
  std::string all;
  for (const ColumnSpec& column : used)
    all += fmt::format("{:?} {} {};", column.name, to_string(column.role), column.width);
  return fmt::format(
      "{} numeric and {} categorical columns (#{:016x}) with {} bins and up to {} categories, for "
      "the {} label {:?}{}{}",
      std::ranges::count(used, ColumnRole::numeric, &ColumnSpec::role),
      std::ranges::count(used, ColumnRole::categorical, &ColumnSpec::role), hash64(all), bins,
      max_categories, to_string(task), label().name, exact_classes ? " as written" : "",
      positive.empty() ? "" : fmt::format(" = {:?}", positive));
}

}  // namespace actorflow
