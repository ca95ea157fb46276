#pragma once

#include <vector>

namespace actorflow {

class Task;

/// Waking a lane takes longer than a small run does. So the runs that become ready on this thread
/// while one of these lives, and that were quick the last time, execute here when it ends.
class QuickRuns {
 public:
  QuickRuns();
  QuickRuns(const QuickRuns&) = delete;
  QuickRuns& operator=(const QuickRuns&) = delete;
  ~QuickRuns();

  /// Returns false if the task must go to another thread.
  static bool take(Task& task);

 private:
  static thread_local QuickRuns* outermost;

  std::vector<Task*> tasks_;
};

}  // namespace actorflow
