#include "actors/state/lease_table.hpp"

namespace actorflow {

void LeaseTable::handle(Acquire request) {
  if (request.waiter->is_cancelled()) return request.waiter->withdrawn();
  waiting_.push_back(request);
  grant_waiting();
}

void LeaseTable::handle(Release /*message*/) {
  --holders_;
  grant_waiting();
}

void LeaseTable::handle(Sweep /*message*/) {
  withdraw_cancelled(waiting_);
  grant_waiting();
}

void LeaseTable::grant_waiting() {
  while (!waiting_.empty() && (holders_ == 0 || (!exclusive_ && !waiting_.front().exclusive))) {
    const Acquire next = waiting_.front();
    waiting_.pop_front();
    ++holders_;
    exclusive_ = next.exclusive;
    next.waiter->granted();
  }
}

}  // namespace actorflow
