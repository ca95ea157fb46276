#pragma once

#include <deque>

#include "actors/messaging/address.hpp"

namespace actorflow {

/// The logic of a variable's actor: who may touch the variable and its slots now. Leases are
/// granted in order of arrival, to any number of readers or to one writer.
class LeaseTable {
 public:
  struct Acquire {
    Applicant* waiter;
    bool exclusive;
  };
  struct Release {};

  void handle(Acquire request);
  void handle(Release /*message*/);
  void handle(Sweep /*message*/);

 private:
  void grant_waiting();

  std::deque<Acquire> waiting_;
  int holders_ = 0;
  bool exclusive_ = false;
};

using VariableActor = Address<LeaseTable::Acquire, LeaseTable::Release, Sweep>;

}  // namespace actorflow
