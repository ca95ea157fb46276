#pragma once

#include <deque>
#include <functional>

#include "actors/messaging/address.hpp"
#include "actors/state/standing_lease.hpp"

namespace actorflow {

/// The logic of a variable's actor: who may touch the variable and its slots now. Leases are
/// granted in order of arrival, to any number of readers or to one writer, except that after each
/// writer, waiting predictions go before waiting training steps.
class LeaseTable {
 public:
  struct Acquire {
    Applicant* waiter;
    bool exclusive;
    /// Whether it is for a training step.
    bool trains = false;
  };
  struct Release {};
  /// Of the leases to write that it has granted.
  struct CountWrites {
    std::function<void(int64_t)> reply;
  };

  const std::shared_ptr<StandingLease>& standing() const { return standing_; }

  void handle(Acquire request);
  void handle(Release /*message*/);
  void handle(const CountWrites& request) const { request.reply(writes_); }
  void handle(Sweep /*message*/);

 private:
  void let_predictions_pass();
  void grant_waiting();

  std::shared_ptr<StandingLease> standing_ = std::make_shared<StandingLease>();
  std::deque<Acquire> waiting_;
  /// False only if no prediction is waiting, which spares a search of a long line.
  bool predictions_may_wait_ = false;
  int64_t writes_ = 0;
  int holders_ = 0;
  bool exclusive_ = false;
};

using VariableActor =
    Address<LeaseTable::Acquire, LeaseTable::Release, LeaseTable::CountWrites, Sweep>;

}  // namespace actorflow
