#include "actors/state/lane_scheduler.hpp"

namespace actorflow {

void LaneScheduler::handle(Submit run) {
  if (run.waiter->is_cancelled()) return run.waiter->withdrawn();
  if (run.lanes == 0) return run.waiter->granted();
  (run.urgent ? urgent_ : routine_).push_back(run);
  grant_waiting();
}

void LaneScheduler::handle(Finished run) {
  free_lanes_ += run.lanes;
  grant_waiting();
}

void LaneScheduler::handle(Sweep /*message*/) {
  withdraw_cancelled(urgent_);
  withdraw_cancelled(routine_);
  grant_waiting();
}

void LaneScheduler::grant_waiting() {
  while (true) {
    const bool routine_is_due =
        !routine_.empty() && (urgent_.empty() || overtakes_ >= most_overtakes);
    std::deque<Submit>& line = routine_is_due ? routine_ : urgent_;
    if (line.empty() || line.front().lanes > free_lanes_) return;
    const Submit next = line.front();
    line.pop_front();
    overtakes_ = routine_is_due || routine_.empty() ? 0 : overtakes_ + 1;
    free_lanes_ -= next.lanes;
    next.waiter->granted();
  }
}

}  // namespace actorflow
