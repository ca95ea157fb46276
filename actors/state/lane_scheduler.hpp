#pragma once

#include <deque>

#include "actors/messaging/address.hpp"

namespace actorflow {

/// The logic of a device's actor: which runs of ops may compute now. There is one lane for each
/// thread of the budget. Urgent runs go first, but cannot keep the others waiting for ever.
class LaneScheduler {
 public:
  struct Submit {
    Applicant* waiter;
    /// From 0, for work too small to count, to all of them.
    int lanes;
    bool urgent;
  };
  struct Finished {
    int lanes;
  };

  /// How many urgent runs may pass a waiting one that is not.
  static constexpr int most_overtakes = 16;

  explicit LaneScheduler(int lanes) : free_lanes_{lanes} {}

  void handle(Submit run);
  void handle(Finished run);
  void handle(Sweep /*message*/);

 private:
  void grant_waiting();

  std::deque<Submit> urgent_;
  std::deque<Submit> routine_;
  int free_lanes_;
  int overtakes_ = 0;
};

using DeviceActor = Address<LaneScheduler::Submit, LaneScheduler::Finished, Sweep>;

}  // namespace actorflow
