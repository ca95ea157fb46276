// Telling where nodes are to run. See also `Graph::device_scope`.
#pragma once

#include <functional>

#include <actorflow/cluster_spec.hpp>
#include <actorflow/graph.hpp>

namespace actorflow {

/// Puts nodes on the device that `operation` will have, whatever device scopes say. A `Variable`
/// stands for the place where it lives.
Graph::Scope colocate_with(const Operation& operation);

/// Is given each new node, whose `device` is what the scopes within have made of it.
using DeviceFunction = std::function<DeviceName(const NodeDef&)>;

/// Gives each node the device that `choose` returns. Outer scopes fill the fields left unset.
Graph::Scope device_scope(const Graph& graph, DeviceFunction choose);

/// Makes it an error to add a node that names a job or a task which the cluster lacks.
Graph::Scope cluster_scope(const Graph& graph, const ClusterSpec& cluster);

/// Chooses one of `ps_tasks` servers for a variable. Copies of the two below share their counts, so
/// one strategy can span several scopes.
using PsStrategy = std::function<int(const NodeDef& variable, int ps_tasks)>;

/// Each server in turn, from task 0.
PsStrategy round_robin();
/// The server that it has given the fewest bytes so far.
PsStrategy balance_bytes();

/// The arguments of `tf.train.replica_device_setter`.
struct DeviceSetterOptions {
  /// With none, the setter places nothing.
  int ps_tasks = 0;
  std::string ps_device = "/job:ps";
  std::string worker_device = "/job:worker";
  /// If false, a node that has any device from an inner scope keeps just that.
  bool merge_devices = true;
  /// Takes the place of `ps_tasks`, and is checked against as in a `cluster_scope`.
  std::optional<ClusterSpec> cluster{};
  /// The ops that go to the servers. By default, variables and mutable tables.
  std::optional<std::vector<std::string>> ps_ops{};
  /// By default, `round_robin`.
  PsStrategy ps_strategy{};
};

/// Puts variables on the servers and all else on `worker_device`. Fields that an inner scope sets
/// win. An optimizer's slots stay with their variables, and take no turn.
Graph::Scope replica_device_setter(const Graph& graph, const DeviceSetterOptions& options);

}  // namespace actorflow
