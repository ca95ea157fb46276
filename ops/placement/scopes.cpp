#include "ops/placement/scopes.hpp"

#include "ops/placement/attributes.hpp"
#include "ops/placement/placer.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Groups = std::vector<std::string>;

Groups groups_of(const NodeDef& def) {
  const auto* groups = def.attrs.find<Groups>(attr::colocation);
  return groups != nullptr ? *groups : Groups{};
}

void add_groups(Groups& groups, const Groups& more) {
  groups.insert(groups.end(), more.begin(), more.end());
  std::ranges::sort(groups);
  groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
}

/// The declaration of the variable, queue or mutex that the node uses, or else the node.
const Node& anchor_of(const Node& node) {
  if (only_routes(node) || node.inputs.empty() || !node.inputs[0].info().resource) return node;
  Edge handle = node.inputs[0];
  while (!handle.node->inputs.empty()) {
    const bool by_port = handle.node->def.op == "IdentityN" || handle.node->def.op == "CallResults";
    handle = handle.node->inputs[by_port ? handle.port : 0];
  }
  return *handle.node;
}

void set_device(Scopes& scopes, const std::string& device) {
  scopes.device = DeviceName::parse(device);
  scopes.choose_device = nullptr;
}

void colocate(Scopes& scopes, const Node& node) {
  const NodeDef& anchor = anchor_of(node).def;
  add_groups(scopes.colocation, groups_of(anchor));
  add_groups(scopes.colocation, {std::string{attr::colocation_prefix} + anchor.name});
  set_device(scopes, "");
  if (!anchor.device.empty()) scopes.colocated_device = anchor.device;
}

void require_in_cluster(const ClusterSpec& cluster, const DeviceName& device) {
  // That is a client, or a process alone.
  if (device.job == "localhost") return;
  if (device.job) {
    cluster.address({*device.job, device.task.value_or(0)});
  } else if (device.task > 0) {
    const auto has_it = [&](const auto& job) { return std::ssize(job.second) > device.task; };
    if (std::ranges::none_of(cluster.jobs, has_it)) {
      cluster.address({"*", device.task.value_or(0)});
    }
  }
}

}  // namespace

void apply_device_scopes(const Graph& graph, NodeDef& def) try {
  def.device = current_scopes(graph).device.to_string();
  // A copy, since it may add nodes and open scopes of its own.
  if (const auto choose = current_scopes(graph).choose_device) {
    def.device = (*choose)(def).to_string();
  }
  const Scopes& scopes = current_scopes(graph);
  if (!scopes.colocated_device.empty()) def.device = scopes.colocated_device;
  if (!scopes.colocation.empty()) {
    Groups groups = groups_of(def);
    add_groups(groups, scopes.colocation);
    def.attrs.set(attr::colocation, std::move(groups));
  }
  if (scopes.cluster) require_in_cluster(*scopes.cluster, DeviceName::parse(def.device));
} catch (const Error& error) {
  throw error.at(fmt::format("{} \"{}\"", def.op, def.name));
}

Graph::Scope placed_like(const Graph& graph, const Node& node) {
  Scopes scopes = current_scopes(graph);
  const DeviceName device = DeviceName::parse(node.def.device);
  const Groups groups = groups_of(node.def);
  if (device.job || !groups.empty()) {
    set_device(scopes, node.def.device);
    scopes.colocation = groups;
    scopes.colocated_device.clear();
  } else {
    scopes.device = scopes.device.overridden_by(device);
  }
  return enter_scopes(graph, std::move(scopes));
}

Graph::Scope placed_with(const Variable& variable) {
  Scopes scopes = current_scopes(variable.graph());
  scopes.colocation.clear();
  scopes.colocated_device.clear();
  colocate(scopes, GraphAccess::node(variable));
  return enter_scopes(variable.graph(), std::move(scopes));
}

Graph::Scope placed_on(const Graph& graph, const std::string& device) {
  Scopes scopes = current_scopes(graph);
  set_device(scopes, device);
  return enter_scopes(graph, std::move(scopes));
}

Graph::Scope colocate_with(const Operation& operation) {
  const Graph graph = operation.graph();
  Scopes scopes = current_scopes(graph);
  colocate(scopes, GraphAccess::node(operation));
  return enter_scopes(graph, std::move(scopes));
}

Scopes with_device_function(Scopes scopes, DeviceFunction choose) {
  scopes.choose_device = std::make_shared<const DeviceFunction>(
      [choose = std::move(choose), around = std::exchange(scopes.device, {}),
       outer = scopes.choose_device](const NodeDef& def) {
        DeviceName device = around.overridden_by(choose(def));
        if (!outer) return device;
        NodeDef so_far = def;
        so_far.device = device.to_string();
        return (*outer)(so_far);
      });
  return scopes;
}

Graph::Scope device_scope(const Graph& graph, DeviceFunction choose) {
  require(choose != nullptr, "device_scope() needs a function");
  return enter_scopes(graph, with_device_function(current_scopes(graph), std::move(choose)));
}

Graph::Scope cluster_scope(const Graph& graph, const ClusterSpec& cluster) {
  Scopes scopes = current_scopes(graph);
  scopes.cluster = std::make_shared<const ClusterSpec>(cluster);
  return enter_scopes(graph, std::move(scopes));
}

}  // namespace actorflow
