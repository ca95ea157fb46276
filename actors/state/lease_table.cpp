#include "actors/state/lease_table.hpp"

#include <algorithm>

namespace actorflow {

void LeaseTable::handle(Acquire request) {
  if (request.waiter->is_cancelled()) return request.waiter->withdrawn();
  if (request.exclusive && standing_->close()) --holders_;
  const bool is_uncontested =
      !request.exclusive && waiting_.empty() && (holders_ == 0 || !exclusive_);
  if (is_uncontested && standing_->open()) {
    ++holders_;
    exclusive_ = false;
  }
  waiting_.push_back(request);
  predictions_may_wait_ = predictions_may_wait_ || !request.trains;
  grant_waiting();
}

void LeaseTable::handle(Release /*message*/) {
  --holders_;
  if (exclusive_ && predictions_may_wait_) let_predictions_pass();
  grant_waiting();
}

void LeaseTable::handle(Sweep /*message*/) {
  withdraw_cancelled(waiting_);
  grant_waiting();
}

/// Nothing passes a plain assignment.
void LeaseTable::let_predictions_pass() {
  const auto barrier = std::ranges::find_if(
      waiting_, [](const Acquire& request) { return request.exclusive && !request.trains; });
  std::stable_partition(waiting_.begin(), barrier,
                        [](const Acquire& request) { return !request.trains; });
  predictions_may_wait_ = barrier != waiting_.end();
}

void LeaseTable::grant_waiting() {
  while (!waiting_.empty() && (holders_ == 0 || (!exclusive_ && !waiting_.front().exclusive))) {
    const Acquire next = waiting_.front();
    waiting_.pop_front();
    ++holders_;
    exclusive_ = next.exclusive;
    writes_ += exclusive_ ? 1 : 0;
    next.waiter->granted();
  }
}

}  // namespace actorflow
