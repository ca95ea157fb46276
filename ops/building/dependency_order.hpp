#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Whether the node is a loop's `Merge`, whose second input comes from the iteration before.
bool has_back_edge(const NodeDef& def);
/// Its inputs, without that one.
std::span<const TensorName> forward_inputs(const NodeDef& def);

/// Makes `has_back_edge` true of each `Merge` that has a `NextIteration` of `defs` as an input.
void mark_back_edges(std::span<NodeDef> defs);

/// Positions in `defs`: inputs first, and otherwise as given. Throws if there is a cycle that no
/// back edge breaks. It does not recurse, since graphs can be very deep.
std::vector<size_t> dependency_order(std::span<const NodeDef> defs);

}  // namespace actorflow
