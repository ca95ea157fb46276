#pragma once

#include <actorflow/graph_def.hpp>

#include "storage/tensorflow/values.hpp"

namespace actorflow::tensorflow {

/// The same nodes and functions as plain data, still in TensorFlow's ops. A node whose attributes
/// we cannot hold becomes an "Invalid" one, as does a constant whose repeated elements would take
/// all constants past `memory_limit`.
GraphDef to_graph(const wire::Graph& graph, size_t memory_limit);

}  // namespace actorflow::tensorflow
