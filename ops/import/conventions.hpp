#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Makes explicit what TensorFlow's runtime takes as read: which nodes are malformed though our ops
/// would take them, and which nodes of a function run for their effects.
void apply_conventions(GraphDef& graph, bool keep_devices);

}  // namespace actorflow
