#pragma once

#include "actors/step/task.hpp"

namespace actorflow {

/// What a step is doing at one moment.
struct StepPicture {
  struct Waiting {
    Task::Wait wait;
    double seconds;
  };

  std::vector<Waiting> waits;
  struct QueueOp {
    const Unit* unit;
    /// One of the waits that it follows. Nothing stands for all of them.
    std::optional<Task::Wait> after;
  };
  /// Those that have not begun, and may yet.
  std::vector<QueueOp> queue_ops;
  /// The actors of the variables that it has leased.
  std::vector<const void*> leases;
};

/// The tasks of a step that have started and not finished. Thread-safe.
class ActiveTasks {
 public:
  void add(Task& task, bool is_traced);
  /// It need not have been added.
  void remove(Task& task);
  StepPicture picture(const Block& root) const;

 private:
  mutable std::mutex mutex_;
  Task* first_ = nullptr;
};

}  // namespace actorflow
