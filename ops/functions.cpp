#include <actorflow/functions.hpp>

#include "ops/graph_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

struct Traced {
  FunctionDef def;
  std::vector<TensorType> results;
};

/// Builds the body in a graph of its own, which can call the functions of `library`.
Traced trace(std::string name, const std::vector<TensorType>& arguments, const Function::Body& body,
             FunctionLibrary& library) {
  Graph graph;
  GraphAccess::state(graph).functions = library;
  Traced traced{{.name = std::move(name)}, {}};
  Outputs placeholders;
  for (const TensorType& type : arguments) {
    placeholders.push_back(graph.placeholder("argument", type.dtype, type.shape));
    traced.def.arguments.push_back(placeholders.back().name());
  }
  for (const Output& result : body(placeholders)) {
    traced.def.results.push_back({GraphAccess::node_in(graph, result).def.name, result.port()});
    traced.results.push_back({result.dtype(), result.shape()});
  }
  for (const Node* node : nodes_of(graph)) {
    const bool is_free = node->def.op == "Placeholder" && node->id >= arguments.size();
    require(node->effect() != Effect::declares && !is_free,
            "it makes {}: make that outside, and pass its value in", node->label());
    traced.def.nodes.push_back(node->def);
  }
  library = std::move(GraphAccess::state(graph).functions);
  return traced;
}

void insert(FunctionLibrary& library, const FunctionDef& def) {
  if (!library.try_emplace(def.name, def).second) {
    fail(ErrorCode::already_exists, "another function has this name");
  }
}

}  // namespace

Function Function::define(Graph graph, std::string_view name,
                          const std::vector<TensorType>& arguments, const Body& body,
                          const Body& gradient) {
  FunctionLibrary library = GraphAccess::state(graph).functions;
  try {
    require(!name.empty() && body, "a function needs a name and a body");
    Traced traced = trace(std::string{name}, arguments, body, library);
    if (gradient) {
      std::vector<TensorType> inputs = arguments;
      inputs.insert(inputs.end(), traced.results.begin(), traced.results.end());
      traced.def.gradient = fmt::format("{}/gradient", name);
      insert(library, trace(traced.def.gradient, inputs, gradient, library).def);
    }
    insert(library, traced.def);
  } catch (const Error& error) {
    throw error.at(fmt::format("function \"{}\"", name));
  }
  GraphAccess::state(graph).functions = std::move(library);
  return {std::move(graph), name};
}

Function::Function(Graph graph, std::string_view name) : graph_{std::move(graph)}, name_{name} {
  if (!GraphAccess::state(graph_).functions.contains(name)) {
    fail(ErrorCode::not_found, "the graph has no function \"{}\"", name);
  }
}

Outputs Function::operator()(const Outputs& arguments) const {
  // Inside another function's body, the arguments are of the graph that it is being built in.
  Graph graph = arguments.empty() ? graph_ : arguments[0].graph();
  const FunctionDef& def = GraphAccess::state(graph_).functions.at(name_);
  for (const NodeDef& node : def.nodes) {
    const size_t i = std::ranges::find(def.arguments, node.name) - def.arguments.begin();
    if (i >= std::min(def.arguments.size(), arguments.size())) continue;
    const DType dtype = node.attrs.get_or("dtype", arguments[i].dtype());
    const Shape shape = node.attrs.get_or("shape", Shape::unknown());
    require(arguments[i].dtype() == dtype && shape.is_compatible_with(arguments[i].shape()),
            "argument {} of \"{}\" must be {} {}, not {} {}", i, name_, dtype, shape,
            arguments[i].dtype(), arguments[i].shape());
  }
  return graph.add("PartitionedCall", arguments, {{"f", name_}}, name_).outputs();
}

}  // namespace actorflow
