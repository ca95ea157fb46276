// The whitepaper's greedy simulation: inputs first, each node goes where it would finish soonest.
#include "ops/placement/placer.hpp"

#include <cmath>

#include "ops/frame_layout.hpp"
#include "ops/placement/device_pool.hpp"
#include "ops/placement/groups.hpp"

namespace actorflow {
namespace {

constexpr size_t absent = NodePositions::absent;
/// How many of the devices that hold a node's inputs are tried for it.
constexpr size_t most_neighbours = 8;

/// The placed device to which all that depends on a node leads.
struct Outlet {
  std::optional<size_t> device{};
  /// Whether there are several, and so none.
  bool is_mixed = false;
  /// Where the way there is narrowest.
  double bytes = 0;
  /// Likewise, but a way that passes a user must carry that user's other inputs too.
  double joining_bytes = 0;

  void add(const Outlet& other) {
    is_mixed = is_mixed || other.is_mixed || (device && other.device && device != other.device);
    if (!device) device = other.device;
    if (is_mixed) device.reset();
    bytes += other.bytes;
    joining_bytes += other.joining_bytes;
  }
};

class GreedyPlacer {
 public:
  GreedyPlacer(std::span<const Node* const> nodes, const PlacerOptions& options)
      : options_{options},
        nodes_{nodes},
        constraints_{options},
        groups_{nodes_, options, constraints_},
        simulation_{nodes_, options},
        chosen_(nodes.size()),
        group_seconds_(nodes.size()),
        outlets_(nodes.size()) {}

  Placement run() && {
    for (size_t node = 0; node < nodes_.size(); ++node) {
      group_seconds_[groups_.group_of(node)] += simulation_.compute_seconds(node);
      if (!chosen(node)) chosen(node) = given_device(node);
    }
    spread_variables();
    find_outlets();
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!chosen(node)) chosen(node) = server_beside(node);
      if (chosen(node) || !waits_for_user(node)) settle(node);
    }
    // Some had no user to decide for them. In a loop these follow their inputs, and not a fetch.
    for (size_t node = 0; node < nodes_.size(); ++node) {
      const bool in_split_loop = nodes_[node].frame && groups_.is_in_split_loop(nodes_[node]);
      if (in_split_loop && !simulation_.device_of(node)) settle(node);
    }
    for (size_t node = nodes_.size(); node-- > 0;) {
      if (!simulation_.device_of(node)) settle(node);
    }
    placement_.device_of.reserve(nodes_.size());
    for (size_t node = 0; node < nodes_.size(); ++node) {
      placement_.device_of.emplace(&nodes_[node], chosen(node).value_or(options_.home));
    }
    return std::move(placement_);
  }

 private:
  /// The device of the node's group.
  std::optional<size_t>& chosen(size_t node) { return chosen_[groups_.group_of(node)]; }

  bool allows(size_t node, size_t device) {
    return std::ranges::binary_search(constraints_.devices(groups_[node].constraint), device);
  }
  bool is_client(size_t device) const {
    return options_.home_is_client &&
           simulation_.task_of(device) == simulation_.task_of(options_.home);
  }
  bool is_reserved(size_t device) const {
    const std::optional<std::string>& job = options_.devices[device].job;
    return job == "ps" || job == "evaluator";
  }

  /// The devices that the node may have, less those that take only what asks for them.
  DevicePool& pool_of(size_t node) {
    const DeviceConstraints::Id id = groups_[node].constraint;
    if (const auto known = pools_.find(id); known != pools_.end()) return known->second;
    std::vector<size_t> devices = constraints_.devices(id);
    const auto leave_out = [&](const auto& unwanted) {
      if (!std::ranges::all_of(devices, unwanted)) std::erase_if(devices, unwanted);
    };
    leave_out([&](size_t device) { return is_client(device); });
    leave_out([&](size_t device) { return is_reserved(device); });
    return pools_.try_emplace(id, std::move(devices), options_.home, simulation_).first->second;
  }

  /// The device that the node has before any cost is weighed.
  std::optional<size_t> given_device(size_t node) {
    const PlacementGroups::Group& group = groups_[node];
    if (group.settled) return group.settled;
    const std::vector<size_t>& devices = constraints_.devices(group.constraint);
    if (devices.size() == 1) return devices[0];
    const std::string& op = nodes_[node].def.op;
    if (op != "InputQueue" && (op != "Placeholder" || group.size > 1)) return std::nullopt;
    return allows(node, options_.home) ? options_.home : pool_of(node).nearest(options_.home);
  }

  /// Gives each variable that is free to go there, the largest first, to the emptiest server.
  void spread_variables() {
    std::map<size_t, double> bytes_by_group;
    for (size_t node = 0; node < nodes_.size(); ++node) {
      if (!nodes_[node].declares(ResourceInfo::Kind::variable)) continue;
      const TensorType& type = nodes_[node].outputs[0].resource->components[0];
      auto bytes = static_cast<double>(size_of(type.dtype));
      for (const int64_t size : type.shape) bytes *= std::abs(static_cast<double>(size));
      bytes_by_group[groups_.group_of(node)] += bytes;
    }
    std::vector<double> task_bytes(options_.devices.size());
    const auto load = [&](size_t device) -> double& {
      return task_bytes[simulation_.task_of(device)];
    };
    std::vector<std::pair<double, size_t>> unplaced;
    for (const auto& [group, bytes] : bytes_by_group) {
      if (const std::optional<size_t> device = chosen(group)) {
        load(*device) += bytes;
      } else {
        unplaced.emplace_back(-bytes, group);
      }
    }
    std::ranges::sort(unplaced);
    for (const auto& [minus_bytes, group] : unplaced) {
      std::optional<size_t>& best = chosen(group);
      for (const size_t device : constraints_.devices(groups_[group].constraint)) {
        if (options_.devices[device].job != "ps") continue;
        if (!best || load(device) < load(*best)) best = device;
      }
      if (best) load(*best) -= minus_bytes;
    }
  }

  /// An output that nothing uses is taken to be fetched.
  void find_outlets() {
    std::vector<bool> is_used(nodes_.size());
    for (size_t position = nodes_.size(); position-- > 0;) {
      const Node& node = nodes_[position];
      Outlet& outlet = outlets_[position];
      const double bytes = simulation_.output_bytes(node);
      if (!is_used[position] && !node.outputs.empty() && node.output_frame == nullptr) {
        outlet = {options_.home, false, bytes, bytes};
      }
      outlet.bytes = std::min(outlet.bytes, bytes);
      outlet.joining_bytes = std::min(outlet.joining_bytes, bytes);
      double input_bytes = 0;
      for (const Edge input : node.inputs) input_bytes += simulation_.bytes(input);
      for (const Edge input : node.inputs) {
        const size_t source = nodes_.of(input.node);
        if (source == absent) continue;
        is_used[source] = true;
        const double own = simulation_.bytes(input);
        Outlet onward = outlet;
        onward.joining_bytes += input_bytes - own;
        outlets_[source].add(chosen(position) ? Outlet{chosen(position), false, own, own} : onward);
      }
    }
  }

  /// What choosing a device for the node commits that device to.
  double weight(size_t node) {
    return groups_[node].holds_state ? simulation_.compute_seconds(node)
                                     : group_seconds_[groups_.group_of(node)];
  }

  /// The server that has all of the node's inputs, if cheap work there spares them the journey.
  std::optional<size_t> server_beside(size_t position) {
    const Node& node = nodes_[position];
    if (groups_[position].size > 1 || node.output_frame != nullptr) return std::nullopt;
    std::optional<size_t> server;
    double bytes = 0;
    for (const Edge input : node.inputs) {
      const std::optional<size_t> source = simulation_.source_of(input);
      if (!source) continue;
      if (!is_reserved(*source) || (server && server != source)) return std::nullopt;
      server = source;
      bytes += simulation_.bytes(input);
    }
    if (!server || !allows(position, *server)) return std::nullopt;
    const bool spares =
        simulation_.output_bytes(node) < bytes || outlets_[position].device == server;
    const bool is_cheap = weight(position) <= CostModel::transfer_seconds(bytes, true);
    return spares && is_cheap && !node.outputs.empty() ? server : std::nullopt;
  }

  /// Whether no input draws the node to any of its devices, and it is light enough to go wherever
  /// its first user does.
  bool waits_for_user(size_t position) {
    const Node& node = nodes_[position];
    const bool in_split_loop = groups_.is_in_split_loop(node);
    const DevicePool& pool = pool_of(position);
    const auto draws = [&](Edge input) {
      const std::optional<size_t> source = simulation_.source_of(input);
      return source && (!in_split_loop || home_of(*input.node) != nullptr) &&
             simulation_.task_of(pool.nearest(*source)) == simulation_.task_of(*source);
    };
    if (std::ranges::any_of(node.inputs, draws)) return false;
    const bool generates = node.effect() == Effect::random && groups_[position].size == 1;
    return in_split_loop || generates ||
           weight(position) <= CostModel::transfer_seconds(simulation_.output_bytes(node), true);
  }

  /// Of the pool: those nearest to the node's largest inputs, to its outlet and to home.
  std::vector<size_t> neighbours(size_t node, const DevicePool& pool) {
    std::vector<std::pair<double, size_t>> sources;
    for (const Edge input : dependencies(nodes_[node])) {
      const std::optional<size_t> source = simulation_.source_of(input);
      if (source) sources.emplace_back(-simulation_.bytes(input), *source);
    }
    std::ranges::sort(sources);
    std::vector<size_t> found;
    const auto add = [&](size_t device) {
      if (std::ranges::count(found, pool.nearest(device)) == 0)
        found.push_back(pool.nearest(device));
    };
    for (const auto& source : sources) {
      if (found.size() < most_neighbours) add(source.second);
    }
    add(outlets_[node].device.value_or(options_.home));
    return found;
  }

  size_t choose(size_t position) {
    DevicePool& pool = pool_of(position);
    if (pool.devices().size() == 1) return pool.devices()[0];
    placement_.had_choices =
        placement_.had_choices || group_seconds_[groups_.group_of(position)] > 0;
    const Node& node = nodes_[position];
    const Outlet& outlet = outlets_[position];
    const auto onward = [&](size_t device) {
      return simulation_.transfer_seconds(node, outlet.bytes, device,
                                          outlet.device.value_or(device));
    };
    const auto inbound = [&](size_t device) {
      return simulation_.inbound_seconds(position, device);
    };
    std::vector<size_t> devices = neighbours(position, pool);
    const size_t nearest = std::ranges::min(
        devices, {}, [&](size_t device) { return inbound(device) + onward(device); });
    const bool is_light = weight(position) <= CostModel::transfer_seconds(0, false);
    if (is_light || groups_.is_in_split_loop(node)) return nearest;

    // Leaving the nearest device must buy more time than it costs, the way back included.
    const auto outbound = [&](size_t device) {
      return std::max(onward(device),
                      simulation_.transfer_seconds(node, outlet.joining_bytes, device, nearest));
    };
    const double limit = inbound(nearest) + outbound(nearest) + weight(position);
    devices.insert(devices.begin(), nearest);
    devices.push_back(pool.idlest_beside(nearest));
    devices.push_back(pool.idlest());
    std::erase_if(devices,
                  [&](size_t device) { return inbound(device) + outbound(device) > limit; });
    return std::ranges::min(devices, {}, [&](size_t device) {
      return simulation_.earliest_start(position, device) + outbound(device);
    });
  }

  /// For a node that waited for its user.
  size_t device_following(size_t node, size_t user_device) {
    const bool can_join =
        allows(node, user_device) && !is_client(user_device) && !groups_[node].holds_state;
    return can_join ? user_device : pool_of(node).nearest(user_device);
  }

  /// Runs the node, and first those that waited for it.
  void settle(size_t position) {
    const std::optional<size_t> given = chosen(position);
    const size_t device = given ? *given : choose(position);
    chosen(position) = device;
    std::map<size_t, size_t> devices{{position, device}};
    for (std::vector<size_t> users{position}; !users.empty();) {
      const size_t user = users.back();
      users.pop_back();
      for (const Edge input : dependencies(nodes_[user])) {
        const size_t source = nodes_.of(input.node);
        if (source == absent || simulation_.device_of(source) || devices.contains(source)) continue;
        const size_t own = chosen(source).value_or(device_following(source, devices.at(user)));
        chosen(source) = devices[source] = own;
        users.push_back(source);
      }
    }
    for (const auto& [node, own] : devices) simulation_.run(node, own);
  }

  const PlacerOptions& options_;
  NodePositions nodes_;
  DeviceConstraints constraints_;
  PlacementGroups groups_;
  StepSimulation simulation_;
  std::unordered_map<DeviceConstraints::Id, DevicePool> pools_;
  // By group.
  std::vector<std::optional<size_t>> chosen_;
  std::vector<double> group_seconds_;
  std::vector<Outlet> outlets_;
  Placement placement_;
};

}  // namespace

bool only_routes(const Node& node) {
  static const std::set<std::string_view> ops{
      "CallResults", "Const", "ControlTrigger", "Enter", "Exit",   "Identity", "IdentityN",
      "LoopCond",    "Merge", "NextIteration",  "NoOp",  "Switch", "SwitchN"};
  return ops.contains(node.def.op);
}

Placement place(std::span<const Node* const> nodes, const PlacerOptions& options) {
  return GreedyPlacer{nodes, options}.run();
}

}  // namespace actorflow
