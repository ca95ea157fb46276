// The far side of the shell: what a running process does for it.
#pragma once

#include "actors/console/task_survey.hpp"

namespace actorflow {

/// What a shell may do to a job. Any member may be empty.
struct JobControls {
  /// One row, which has a "step". From any thread.
  std::function<Report()> status{};
  std::function<void()> shut_down{};
  /// Calls its argument while no training step runs. The rest are called only from within it.
  std::function<void(const std::function<void()>&)> between_steps{};
  std::function<void(bool)> pause{};
  std::function<void()> save{};
  /// Comes before an assignment, whose save must not replace the checkpoint that could undo it.
  /// Returns false if the job will save it later.
  std::function<bool()> prepare_to_assign{};
  /// Nothing is the job's own.
  std::function<void(std::optional<double>)> set_learning_rate{};
  /// With the command's second word, if any. It may take effect only once `between_steps` returns.
  std::function<void(int64_t step, const std::string& later)> roll_back{};
  /// Throws if that has then failed.
  std::function<void()> confirm_rollback{};
  /// Whether the job itself is using the tracers. From any thread.
  std::function<bool()> is_tracing{};
  bool survives_cancel = true;
  /// Where changes are logged.
  std::filesystem::path folder{};
};

/// Answers requests, each of which has a "command". Thread-safe.
class Console {
 public:
  /// On a cluster, shells that connect to any task reach it, unless `serves_tasks` is false.
  Console(const Runtime& runtime, detail::ClusterState* cluster, JobControls controls = {},
          bool serves_tasks = true);
  Console(const Console&) = delete;
  Console& operator=(const Console&) = delete;
  ~Console();

  WireMessage answer(const WireMessage& request);
  const TaskSurvey& survey() const { return survey_; }

 private:
  Report nodes() const;
  Report why() const;
  Report status() const;
  std::string holder_of(const std::string& name, const std::string& topic) const;
  WireMessage watch_steps(const Attrs& fields);
  /// Returns what to tell the user, after a change.
  std::string change(const std::string& command, const WireMessage& request, Tensors& results);
  std::string operate(const std::string& command, const Attrs& fields);
  std::string assign(const WireMessage& request);
  std::string roll_back(const Attrs& fields);
  /// For a change that stands whether or not this works. Returns the end of its message.
  std::string try_to_save();
  int64_t step_now() const;
  void between_steps(const std::function<void()>& action) const;
  void log_change(const std::string& typed);

  TaskSurvey survey_;
  JobControls controls_;
  bool serves_tasks_;
  std::mutex log_mutex_;
};

}  // namespace actorflow
