// Training on a table with no job file: all that `actorflow train --data` does.
#pragma once

#include <actorflow/job.hpp>
#include <actorflow/tables.hpp>

namespace actorflow {

enum class TableTask { binary, multiclass, regression };
/// A key is a category with no fixed list of values. It is never inferred.
enum class ColumnRole { numeric, categorical, label, ignore, key };

/// The enumerators' names.
std::string_view to_string(TableTask task);
std::string_view to_string(ColumnRole role);

struct InferredColumn {
  std::string name;
  ColumnRole role = ColumnRole::ignore;
  /// The values in a row.
  int64_t width = 1;
  /// The rows that lack it.
  int64_t missing = 0;
  /// What it holds, or why it is left out.
  std::string detail{};
};

struct InferredTable {
  /// As in `TableSurvey`.
  std::string format;
  int64_t rows = 0;
  std::vector<InferredColumn> columns{};
  TableTask task = TableTask::regression;
  /// Of the label; 0 for regression.
  int64_t classes = 0;
  /// Of a binary task: the class whose probability the AUC ranks.
  std::string positive{};
  /// Guesses that a user may want to overrule, each a sentence.
  std::vector<std::string> notes{};
};

/// A column is given by its name or, if none has that name, by its position from 1.
struct TableJob {
  /// Each is a path, a glob pattern or a folder.
  std::vector<std::filesystem::path> data;
  std::vector<std::filesystem::path> test{};
  std::string label;
  TableOptions reading{};

  // These take the place of what would be inferred.
  std::optional<TableTask> task{};
  std::vector<std::string> numeric{};
  std::vector<std::string> categorical{};
  std::vector<std::string> ignore{};

  std::function<void(const InferredTable&)> on_inferred{};
  /// Is told of the job file, once it is saved or, if a user has edited it, before it is used.
  std::function<void(const std::filesystem::path&, bool edited)> on_job_file{};
};

/// Infers a job, saves it as job.toml in the folder (by default runs/DATA-LABEL), and trains or
/// resumes it. A job.toml that was edited is never replaced: it is used if it was inferred from an
/// equal `TableJob`, and is otherwise an error.
TrainResult train_on_table(const TableJob& table, const TrainOptions& options = {});

}  // namespace actorflow
