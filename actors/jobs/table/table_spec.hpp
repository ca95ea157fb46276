// The [data.table] of a job file.
#pragma once

#include <actorflow/growing_table.hpp>
#include <actorflow/table_job.hpp>

#include "actors/jobs/settings.hpp"

namespace actorflow {

inline constexpr int64_t default_max_categories = 50'000;

struct ColumnSpec {
  std::string name;
  ColumnRole role = ColumnRole::ignore;
  int64_t width = 1;
};

struct TableSpec {
  static TableSpec read(const Settings& table);

  const ColumnSpec& label() const;
  /// The numeric, categorical and key columns, in order.
  std::vector<ColumnSpec> features() const;
  /// What about it gives a checkpoint's encoding its meaning.
  std::string description() const;

  /// Patterns. With none to train on, the model can learn only from a stream.
  std::vector<std::filesystem::path> train;
  std::vector<std::filesystem::path> validation;
  std::vector<std::filesystem::path> test;
  TableOptions reading;
  std::vector<ColumnSpec> columns;
  TableTask task = TableTask::regression;
  /// Only where there are no files to find them in.
  std::vector<std::string> classes{};
  /// Empty for the default.
  std::string positive;
  /// Whether the label's texts are classes as they are written, though they may be numbers.
  bool exact_classes = false;
  int64_t max_categories = default_max_categories;
  int64_t bins = 0;
  int64_t embedding_units = 0;
  int64_t embedding_partitions = 1;
  /// The one table of all the key columns.
  GrowingTableOptions keys{};
  std::string place;
};

}  // namespace actorflow
