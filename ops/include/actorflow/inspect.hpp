// Looking at a graph without running it.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

struct LayerParameters {
  /// Its variables' names up to the last "/"; for a variable with none, the whole name.
  std::string layer;
  /// Elements of its variables. One whose shape is not fully known counts for none.
  int64_t trainable = 0;
  int64_t other = 0;

  bool operator==(const LayerParameters&) const = default;
};

/// In order of creation, without the state of our optimizers.
std::vector<LayerParameters> parameters_by_layer(const Graph& graph);

/// In Graphviz's DOT language. Nodes are boxed by their outermost name scope, edges show their
/// dtype and shape, and control edges are dashed.
std::string to_graphviz(const Graph& graph);

}  // namespace actorflow
