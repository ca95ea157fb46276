#include "ops/placement/constraints.hpp"

#include "ops/building/stand_ins.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr size_t most_listed = 32;

bool needs_kernel(const Node& node) {
  const bool is_stand_in = original_op(node.def) != node.def.op;
  return !only_routes(node) && node.effect() != Effect::declares &&
         node.effect() != Effect::queue && node.def.op != "Placeholder" && !is_stand_in;
}

}  // namespace

DeviceConstraints::DeviceConstraints(const PlacerOptions& options) : options_{options} {
  require(options.home < options.devices.size(), "there is no device to place nodes on");
  intern({}, {});
}

DeviceConstraints::Id DeviceConstraints::intern(const DeviceName& name, const Ops& ops) {
  const auto [entry, is_new] = ids_.try_emplace({name.to_string(), ops}, entries_.size());
  if (!is_new) return entry->second;
  std::vector<size_t>& devices = entries_.emplace_back(Entry{name, ops}).devices;
  for (size_t device = 0; device < options_.devices.size(); ++device) {
    const auto runs = [&](std::string_view op) {
      return options_.has_kernel(std::string{op}, device);
    };
    if (name.matches(options_.devices[device]) && std::ranges::all_of(ops, runs)) {
      devices.push_back(device);
    }
  }
  return entry->second;
}

/// Gives up the index, and then the type, until some device will do.
DeviceConstraints::Id DeviceConstraints::softened(DeviceName name, const Ops& ops) {
  if (devices(intern(name, ops)).empty()) name.index.reset();
  if (devices(intern(name, ops)).empty()) name.type.reset();
  return intern(name, ops);
}

DeviceConstraints::Ops DeviceConstraints::scarce_kernel(const Node& node) {
  if (!options_.has_kernel || !needs_kernel(node)) return {};
  const auto [entry, is_new] = is_everywhere_.try_emplace(node.def.op, true);
  for (size_t device = 0; is_new && entry->second && device < options_.devices.size(); ++device) {
    entry->second = options_.has_kernel(node.def.op, device);
  }
  return entry->second ? Ops{} : Ops{node.def.op};
}

int DeviceConstraints::task_count(const std::string& job) const {
  int count = 0;
  for (const DeviceName& device : options_.devices) {
    if (device.job == job) count = std::max(count, device.task.value_or(0) + 1);
  }
  return count;
}

const DeviceName& DeviceConstraints::resolve(const Node& node) {
  if (const auto known = resolved_.find(node.def.device); known != resolved_.end()) {
    return known->second;
  }
  DeviceName name = DeviceName::parse(node.def.device);
  if (options_.soft && name.job == "localhost" && task_count("localhost") == 0) {
    name = {.type = name.type, .index = name.index};
  }
  if (name.replica > 0 && !name.task) {
    if (!name.job && task_count("worker") > 0) name.job = "worker";
    if (!name.job) name.job = options_.devices[options_.home].job;
    const int count = task_count(name.job.value_or(""));
    if (count > 0) name.task = name.replica.value_or(0) % count;
  }
  name.replica.reset();
  if (devices(intern({.job = name.job, .task = name.task}, {})).empty()) {
    fail(ErrorCode::invalid_argument, "{} asks for the device {}, but there is no such {}. {}",
         node.label(), node.def.device, name.task ? "task" : "job", list_devices());
  }
  return resolved_[node.def.device] = name;
}

DeviceConstraints::Id DeviceConstraints::of(const Node& node, bool heeded) {
  const DeviceName& asked = resolve(node);
  const DeviceName name = heeded ? asked : DeviceName{};
  const Ops ops = scarce_kernel(node);
  if (ops.empty() && name == DeviceName{}) return none;
  const Id id = options_.soft || options_.lenient ? softened(name, ops) : intern(name, ops);
  if (!devices(id).empty()) return id;
  if (options_.lenient) return softened(name, {});
  if (!options_.soft && devices(intern(name, {})).empty()) {
    fail(ErrorCode::invalid_argument,
         "{} asks for the device {}, which does not exist. Change its device scope, or allow soft "
         "placement. {}",
         node.label(), node.def.device, list_devices());
  }
  fail(ErrorCode::unimplemented, "{} has no kernel for {}. {}", node.label(),
       name == DeviceName{} ? "any device" : node.def.device, list_devices());
}

std::optional<DeviceConstraints::Id> DeviceConstraints::both(Id a, Id b, bool soft) {
  if (a == b || b == none) return a;
  if (a == none) return b;
  const auto [entry, is_new] = merged_.try_emplace({a, b, soft});
  if (!is_new) return entry->second;
  Ops ops = entries_[a].ops;
  ops.insert(entries_[b].ops.begin(), entries_[b].ops.end());
  DeviceName merged;
  try {
    merged = name(a).merged_with(name(b), soft);
  } catch (const Error&) {
    return std::nullopt;
  }
  const Id id = soft ? softened(merged, ops) : intern(merged, ops);
  if (!devices(id).empty()) entry->second = id;
  return entry->second;
}

std::string DeviceConstraints::list_devices() const {
  const std::vector<DeviceName>& all = options_.devices;
  std::vector<std::string> entries;
  for (size_t first = 0, end = 1; first < all.size(); first = end++) {
    // In a large cluster, each job is given as a range.
    while (all.size() > most_listed && end < all.size() && all[end].job == all[first].job) ++end;
    entries.push_back(all[first].to_string());
    if (end - first > 1) entries.back() += " to " + all[end - 1].to_string();
  }
  return fmt::format("The devices are {}", fmt::join(entries, ", "));
}

}  // namespace actorflow
