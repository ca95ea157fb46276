#pragma once

#include <functional>

#include <actorflow/graph.hpp>

namespace actorflow {

/// A named sub-graph, which is built once and saved with its graph. A call adds a copy of its
/// nodes, so calls are optimised and differentiated like any others, and cannot recurse.
class Function {
 public:
  /// It can use only its arguments: pass variables in.
  using Body = std::function<Outputs(const Outputs& arguments)>;

  /// `gradient`, if given, takes the place of differentiating the body. It gets the arguments and
  /// then the gradient of each result, and gives the gradient of each argument.
  static Function define(Graph graph, std::string_view name,
                         const std::vector<TensorType>& arguments, const Body& body,
                         const Body& gradient = {});

  /// One that the graph has already. Throws `not_found`.
  Function(Graph graph, std::string_view name);

  const std::string& name() const { return name_; }
  Outputs operator()(const Outputs& arguments) const;

 private:
  Graph graph_;
  std::string name_;
};

}  // namespace actorflow
