#pragma once

#include "actors/cluster/master/cluster_plan.hpp"

namespace actorflow {

/// Places a session's steps on its cluster. What holds state stays where it was first put.
/// Thread-safe.
class Planner {
 public:
  Planner(const Roster& roster, const SessionOptions& options);

  /// Gives a task to each of `declarations`, in view of the whole graph. Throws if any node asks
  /// for a task that the cluster lacks.
  std::map<size_t, std::vector<const Node*>> settle(const std::vector<const Node*>& graph,
                                                    const std::vector<const Node*>& declarations);
  /// The task of a node that was settled.
  std::optional<size_t> task_of(const std::string& node);

  std::shared_ptr<ClusterPlan> plan(const Signature& signature, Program program, bool initializes);
  /// Places a plan that has been measured again. Null unless that would be clearly faster.
  std::shared_ptr<ClusterPlan> improve(const ClusterPlan& measured);

 private:
  /// Unlocks `lock` before it waits for the tasks.
  std::shared_ptr<ClusterPlan> enroll(const Signature& signature, const Program& program,
                                      const DeviceOfNode& device_of, bool compress,
                                      std::unique_lock<std::mutex>& lock);

  const Roster& roster_;
  bool compress_floats_;
  std::mutex mutex_;
  std::unordered_map<std::string, size_t> settled_;
  CostModel costs_;
  PlacerOptions placer_;
};

}  // namespace actorflow
