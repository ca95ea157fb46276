// Choosing a device for each node.
#pragma once

#include "ops/placement/cost_model.hpp"

namespace actorflow {

struct PlacerOptions {
  /// Whole names. Devices are known by their index here.
  std::vector<DeviceName> devices;
  /// Where feeds come from and fetches go, and the only task that has the inputs' datasets.
  size_t home = 0;
  /// If true, the devices of `home`'s task take only what asks for them, and inputs.
  bool home_is_client = false;
  bool soft = false;
  /// Whether a node with an impossible constraint or no kernel is placed anywhere, and is no error.
  /// It is for a whole graph, which may hold nodes that no step needs. A missing task still throws.
  bool lenient = false;
  std::function<bool(const std::string& op, size_t device)> has_kernel{};
  /// By node name, what was placed before and holds state there. It overrides any constraint.
  const std::unordered_map<std::string, size_t>* settled = nullptr;
  const CostModel* costs = nullptr;
};

using DeviceOfNode = std::unordered_map<const Node*, size_t>;

struct Placement {
  DeviceOfNode device_of;
  /// Whether the cost model chose between devices for any node that computes.
  bool had_choices = false;
};

/// Whether the executor itself passes values through the node, so that it needs no kernel and does
/// not touch a variable or a queue whose handle it is given.
bool only_routes(const Node& node);

/// `nodes` are an `ancestry`. Besides their constraints and colocation groups, it keeps these:
/// - A node that uses a variable, a queue or a mutex is with it, whatever it asks for, and a slot
///   is with its variable. A node that only routes one handle is too.
/// - Nodes that a variant joins are together, since variants do not travel.
/// - So are the nodes of a loop that has not exactly one `LoopCond`.
/// Throws, listing the devices, if a constraint cannot be met.
Placement place(std::span<const Node* const> nodes, const PlacerOptions& options);

/// How long a step would take with this placement.
double simulate(std::span<const Node* const> nodes, const DeviceOfNode& device_of,
                const PlacerOptions& options);

}  // namespace actorflow
