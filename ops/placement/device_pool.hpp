#pragma once

#include <queue>

#include "ops/placement/simulation.hpp"

namespace actorflow {

/// Devices to choose among, which are never all looked at for one node.
class DevicePool {
 public:
  /// `devices` are in ascending order, and there is at least one.
  DevicePool(std::vector<size_t> devices, size_t home, const StepSimulation& simulation);

  const std::vector<size_t>& devices() const { return devices_; }
  bool contains(size_t device) const { return std::ranges::binary_search(devices_, device); }
  /// That device, or else one of its task, or else home or the first.
  size_t nearest(size_t device) const;
  /// The one that is free soonest.
  size_t idlest() { return idlest_of(all_); }
  /// Likewise, in the task of one of its devices.
  size_t idlest_beside(size_t device) {
    return idlest_of(by_task_.at(simulation_.task_of(device)).queue);
  }

 private:
  /// By the time from which each was free when it was last looked at.
  using Entry = std::pair<double, size_t>;
  using ByFreeTime = std::priority_queue<Entry, std::vector<Entry>, std::greater<>>;
  struct TaskDevices {
    size_t first = 0;
    ByFreeTime queue{};
  };

  size_t idlest_of(ByFreeTime& queue) const;

  std::vector<size_t> devices_;
  size_t fallback_;
  const StepSimulation& simulation_;
  ByFreeTime all_;
  std::unordered_map<size_t, TaskDevices> by_task_;
};

}  // namespace actorflow
