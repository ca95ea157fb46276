#pragma once

#include "actors/cluster/master/roster.hpp"
#include "actors/plan/plan.hpp"

namespace actorflow {

/// A step whose pieces the tasks hold. They forget it when it is destroyed.
class ClusterPlan {
 public:
  struct Share {
    size_t device;
    size_t task;
    /// Which of the step's fetches it gives.
    std::vector<int64_t> fetches;
    bool follows_arbiter;
  };
  /// What to place again, once a step has been measured.
  struct Draft {
    Program program;
    DeviceOfNode device_of;
  };

  /// Blocks until every task has compiled its pieces. Throws if one cannot.
  ClusterPlan(const Roster& roster, Signature asked, const Partition& partition);
  ClusterPlan(const ClusterPlan&) = delete;
  ClusterPlan& operator=(const ClusterPlan&) = delete;
  ~ClusterPlan() { forget(); }

  const uint64_t id = unique_number();
  const Signature signature;
  /// In order of device.
  std::vector<Share> shares;
  /// The feeds of each task that has a piece, rising.
  std::map<size_t, std::vector<int64_t>> feeds_by_task;
  /// Set in a training step.
  const std::optional<size_t> arbiter;
  /// As in `Partition`, but by task.
  std::set<size_t> late_tasks;
  const bool waits_after_commit;
  std::vector<PlacedNode> nodes;

  /// Null unless measuring could lead to a better placement.
  std::shared_ptr<const Draft> draft;
  std::atomic<uint64_t> runs{0};
  /// Set once `measurements` are complete.
  std::atomic<bool> is_measured{false};
  Measurements measurements;

 private:
  void forget();

  uint64_t session_;
  std::vector<LinkPtr> links_;
};

}  // namespace actorflow
