#pragma once

#include <set>

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Replaces TensorFlow 1's reference edges with handles, and a read at each consumer.
///
/// Every node keeps its name, and gives the value that fetching it would in TensorFlow. So the
/// variable "v" becomes a read of the new "v/handle", and the assignment "a" a read that follows
/// the new "a/update". The consumers of a node in `fed` take its output, and do not read for
/// themselves.
void rewrite_references(std::vector<NodeDef>& nodes, const std::set<std::string>& fed);

}  // namespace actorflow
