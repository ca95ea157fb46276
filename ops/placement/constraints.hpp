// Which devices a node may have.
#pragma once

#include <deque>
#include <set>

#include "ops/placement/placer.hpp"

namespace actorflow {

/// The distinct constraints of one placement. Each is a partial device name and a need for kernels,
/// and is matched against the devices once.
class DeviceConstraints {
 public:
  using Id = size_t;
  static constexpr Id none = 0;

  explicit DeviceConstraints(const PlacerOptions& options);

  /// What the node asks for, if that is `heeded`, and its kernel. Throws if no device will do.
  Id of(const Node& node, bool heeded);
  /// Nothing if no device meets both. `soft` lets a type or an index give way.
  std::optional<Id> both(Id a, Id b, bool soft);
  Id exactly(size_t device) { return intern(options_.devices.at(device), {}); }
  Id kernels_of(Id id) { return intern({}, entries_[id].ops); }

  const DeviceName& name(Id id) const { return entries_[id].name; }
  /// In ascending order.
  const std::vector<size_t>& devices(Id id) const { return entries_[id].devices; }
  /// For errors.
  std::string list_devices() const;

 private:
  /// Only those that lack a kernel on some device.
  using Ops = std::set<std::string_view>;
  struct Entry {
    DeviceName name;
    Ops ops;
    std::vector<size_t> devices{};
  };

  Id intern(const DeviceName& name, const Ops& ops);
  Id softened(DeviceName name, const Ops& ops);
  Ops scarce_kernel(const Node& node);
  int task_count(const std::string& job) const;
  /// With a replica turned into its task. Throws if the job or the task does not exist.
  const DeviceName& resolve(const Node& node);

  const PlacerOptions& options_;
  std::deque<Entry> entries_;
  std::map<std::pair<std::string, Ops>, Id> ids_;
  std::unordered_map<std::string, DeviceName> resolved_;
  std::unordered_map<std::string_view, bool> is_everywhere_;
  std::map<std::tuple<Id, Id, bool>, std::optional<Id>> merged_;
};

}  // namespace actorflow
