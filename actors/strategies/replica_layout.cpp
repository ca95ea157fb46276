#include "actors/strategies/replica_layout.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int most_copies = 4096;

void require_valid(const StrategyOptions& options) {
  const auto require_count = [](std::string_view name, int count, int least) {
    require(count >= least && count <= most_copies, "{} must be from {} to {}, not {}", name, least,
            most_copies, count);
  };
  require_count("devices", options.devices, 1);
  require_count("replicas", options.replicas, 0);
  require_count("backup_workers", options.backup_workers, 0);
  require_count("steps_in_flight", options.steps_in_flight, 1);
  require(options.staleness.value_or(0) >= 0, "the staleness cannot be negative");
  require(options.backup_workers == 0 || options.kind == StrategyKind::sync,
          "backup workers go with the strategy sync, and not with {}", to_string(options.kind));
  require(options.steps_in_flight == 1 ||
              (options.kind != StrategyKind::allreduce && options.backup_workers == 0),
          "several steps in flight go with neither allreduce nor backup workers");
  require(!options.staleness || options.kind == StrategyKind::async || options.steps_in_flight > 1,
          "a staleness bound needs steps that overlap: use the strategy async");
  require(options.shard != ShardPolicy::off,
          "with the sharding policy OFF, every replica would train on every record");
}

/// By worker, and then by number.
std::vector<DeviceName> worker_devices(const StrategyOptions& options) {
  if (options.cluster.empty() && options.devices == 1) return {DeviceName{}};
  std::vector<DeviceName> devices;
  for (int number = 0; options.cluster.empty() && number < options.devices; ++number)
    devices.push_back({.type = "CPU", .index = number});
  for (const TaskName& worker : options.cluster.workers()) {
    for (int number = 0; number < options.devices; ++number)
      devices.push_back(worker.device(number));
  }
  require(!devices.empty(), "the cluster has no task to train on: add a worker or a chief");
  return devices;
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe(const StrategyOptions& options, const ReplicaLayout& layout) {
  std::string text = fmt::format("{} training of {}", to_string(options.kind),
                                 counted(layout.replicas, "replica"));
  if (options.backup_workers > 0) text += " and " + counted(options.backup_workers, "backup");
  if (options.cluster.empty()) {
    return fmt::format("{} on {} of this process", text, counted(options.devices, "device"));
  }
  const auto is_present = [&](const TaskName& task) {
    return std::ranges::count(options.absent, task) == 0;
  };
  text += " on " + counted(std::ranges::count_if(options.cluster.workers(), is_present), "worker");
  if (options.devices > 1) text += " with " + counted(options.devices, "device") + " each";
  const int servers = options.cluster.count("ps");
  if (options.kind == StrategyKind::allreduce) {
    if (servers > 0) text += ", which leaves the parameter servers idle";
  } else {
    text += ", with the variables on ";
    text += servers > 0 ? counted(servers, "parameter server") : "the first worker";
  }
  return text;
}

}  // namespace

std::string_view to_string(StrategyKind kind) {
  constexpr std::array names{"sync", "async", "allreduce"};
  return names.at(static_cast<size_t>(kind));
}

ReplicaLayout ReplicaLayout::of(const StrategyOptions& options) {
  require_valid(options);
  const std::vector<DeviceName> devices = worker_devices(options);
  const auto count = static_cast<int>(devices.size());
  require(options.backup_workers < count, "{} would leave none of the {} to be waited for",
          counted(options.backup_workers, "backup"), counted(count, "worker device"));
  const int devices_of_worker = options.cluster.empty() ? 1 : options.devices;
  const InjectedSleep sleep = options.sleep.value_or(InjectedSleep{});
  require(sleep.worker >= 0 && sleep.worker < count / devices_of_worker,
          "there is no worker {} of {} to slow down: they are counted from 0", sleep.worker,
          count / devices_of_worker);

  ReplicaLayout layout{options.replicas > 0 ? options.replicas : count - options.backup_workers};
  std::vector<int> present;
  for (int device = 0; device < count; ++device) {
    const auto has_it = [&](const TaskName& task) {
      return on_one_task(task.device(), devices[device]);
    };
    if (std::ranges::none_of(options.absent, has_it)) present.push_back(device);
  }
  require(!present.empty(), "every worker is absent");
  const int copies = layout.replicas + options.backup_workers;
  for (int copy = 0; copy < copies; ++copy) {
    // Neighbours share a device, and so can add up their gradients before those travel.
    const auto device = present[copy * present.size() / copies];
    layout.device_of_copy.push_back(devices[device]);
    layout.sleep_of_copy.push_back(device / devices_of_worker == sleep.worker ? sleep.seconds : 0);
  }
  if (options.backup_workers == 0 || options.workers_read)
    layout.device_of_input = layout.device_of_copy;
  layout.device_of_input.resize(layout.replicas);
  const int servers = options.kind == StrategyKind::allreduce ? 0 : options.cluster.count("ps");
  for (int server = 0; server < servers; ++server)
    layout.servers.push_back(TaskName{"ps", server}.device());
  if (servers == 0) layout.servers = {devices[present[0]]};
  layout.description = describe(options, layout);
  return layout;
}

std::vector<DeviceName> ReplicaLayout::busy_devices() const {
  std::vector<DeviceName> devices = device_of_copy;
  devices.erase(std::unique(devices.begin(), devices.end()), devices.end());
  return devices;
}

bool on_one_task(const DeviceName& a, const DeviceName& b) {
  return a.job == b.job && a.task == b.task;
}

}  // namespace actorflow
