#pragma once

#include <set>

#include "ops/node.hpp"

namespace actorflow {

/// The edges along which a gradient flows from `y` back to any of some sources.
class Paths {
 public:
  Paths(Edge y, const std::vector<Edge>& sources);

  /// The edge that `edge` merely repeats, since it enters a loop or passes a call's border.
  Edge origin(Edge edge) const;
  bool contains(Edge edge) const { return edges_.contains(origin(edge)); }
  /// Whether a gradient flows to one of its inputs.
  bool passes_through(const Node& node) const { return nodes_.contains(&node); }

 private:
  std::vector<Edge> differentiable_inputs(const Node& node) const;

  /// A gradient that is taken inside a loop is that of one iteration.
  const Frame* frame_;
  std::set<Edge> sources_;
  std::set<Edge> edges_;
  std::set<const Node*> nodes_;
};

}  // namespace actorflow
