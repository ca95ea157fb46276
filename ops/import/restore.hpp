#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// Where in a checkpoint a variable's value is.
struct StoredAs {
  std::string key;
  /// For one part of a partitioned variable, which part; otherwise empty.
  std::string slice{};
};

/// What TensorFlow's own restore op would assign, by the name of each variable's handle. It looks
/// at the nodes that `restore_node` needs, or at all if that is empty, and into the functions that
/// they call. The graph must have no reference edges.
std::map<std::string, StoredAs> trace_restore(const GraphDef& graph,
                                              const std::string& restore_node);

}  // namespace actorflow
