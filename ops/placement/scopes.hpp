// How the scopes in force give a new node its device.
#pragma once

#include <actorflow/placement.hpp>

#include "ops/graph_state.hpp"

namespace actorflow {

/// Sets the node's device and colocation groups. Throws if the cluster in scope lacks the device.
void apply_device_scopes(const Graph& graph, NodeDef& def);

/// `scopes` with a device function within them.
Scopes with_device_function(Scopes scopes, DeviceFunction choose);

/// Gives nodes the device and the groups that `node` asks for. Outer scopes apply only if it names
/// no job.
Graph::Scope placed_like(const Graph& graph, const Node& node);

/// Puts nodes with a variable, whatever the outer scopes and groups say.
Graph::Scope placed_with(const Variable& variable);

/// Gives nodes exactly this device, and the groups in scope.
Graph::Scope placed_on(const Graph& graph, const std::string& device);

}  // namespace actorflow
