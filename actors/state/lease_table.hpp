#pragma once

#include <deque>

#include "actors/messaging/address.hpp"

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

  void handle(Acquire request);
  void handle(Release /*message*/);
  void handle(Sweep /*message*/);

 private:
  void let_predictions_pass();
  void grant_waiting();

  std::deque<Acquire> waiting_;
  /// False only if no prediction is waiting, which spares a search of a long line.
  bool predictions_may_wait_ = false;
  int holders_ = 0;
  bool exclusive_ = false;
};

using VariableActor = Address<LeaseTable::Acquire, LeaseTable::Release, Sweep>;

}  // namespace actorflow
