#include "actors/step/quick_runs.hpp"

#include "actors/step/task.hpp"

namespace actorflow {

thread_local QuickRuns* QuickRuns::outermost = nullptr;

QuickRuns::QuickRuns() {
  if (outermost == nullptr) outermost = this;
}

QuickRuns::~QuickRuns() {
  if (outermost != this) return;
  for (size_t next = 0; next < tasks_.size();) tasks_[next++]->execute();
  outermost = nullptr;
}

bool QuickRuns::take(Task& task) {
  // The thread has other work, which a loop of quick runs must not keep it from.
  constexpr size_t most = 64;
  if (outermost == nullptr || outermost->tasks_.size() >= most) return false;
  outermost->tasks_.push_back(&task);
  return true;
}

}  // namespace actorflow
