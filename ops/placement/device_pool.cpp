#include "ops/placement/device_pool.hpp"

namespace actorflow {

DevicePool::DevicePool(std::vector<size_t> devices, size_t home, const StepSimulation& simulation)
    : devices_{std::move(devices)}, fallback_{devices_.at(0)}, simulation_{simulation} {
  for (const size_t device : devices_) {
    all_.emplace(0, device);
    by_task_.try_emplace(simulation.task_of(device), TaskDevices{device})
        .first->second.queue.emplace(0, device);
  }
  fallback_ = nearest(home);
}

size_t DevicePool::nearest(size_t device) const {
  if (contains(device)) return device;
  const auto task = by_task_.find(simulation_.task_of(device));
  return task != by_task_.end() ? task->second.first : fallback_;
}

/// Times only rise, so an entry that is up to date at the top is the least.
size_t DevicePool::idlest_of(ByFreeTime& queue) const {
  while (queue.top().first < simulation_.free_from(queue.top().second)) {
    const size_t device = queue.top().second;
    queue.pop();
    queue.emplace(simulation_.free_from(device), device);
  }
  return queue.top().second;
}

}  // namespace actorflow
