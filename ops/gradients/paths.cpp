#include "ops/gradients/paths.hpp"

#include "ops/gradients/sums.hpp"

namespace actorflow {

Paths::Paths(Edge y, const std::vector<Edge>& sources)
    : frame_{y.node->output_frame}, sources_{sources.begin(), sources.end()} {
  // Back from y, noting who uses each edge; then forward from the sources, among those alone.
  std::map<Edge, std::vector<const Node*>> users{{origin(y), {}}};
  std::set<const Node*> seen;
  for (std::vector todo{origin(y).node}; !todo.empty();) {
    const Node* node = todo.back();
    todo.pop_back();
    if (!seen.insert(node).second) continue;
    for (const Edge input : differentiable_inputs(*node)) {
      users[input].push_back(node);
      todo.push_back(input.node);
    }
  }
  for (std::vector<Edge> todo = sources; !todo.empty();) {
    const Edge edge = todo.back();
    todo.pop_back();
    if (!users.contains(edge) || !edges_.insert(edge).second) continue;
    for (const Node* user : users.at(edge)) {
      if (!nodes_.insert(user).second) continue;
      for (int port = 0; port < std::ssize(user->outputs); ++port) todo.push_back({user, port});
    }
  }
}

Edge Paths::origin(Edge edge) const {
  while (!sources_.contains(edge) &&
         (edge.node->def.op == "Enter" || edge.node->def.op == "IdentityN")) {
    edge = edge.node->inputs[edge.port];
  }
  return edge;
}

std::vector<Edge> Paths::differentiable_inputs(const Node& node) const {
  if (node.op->gradient.kind == Gradient::Kind::none) return {};
  if (node.merges_loop && is_within(frame_, node.frame)) return {};
  std::vector<Edge> inputs = node.inputs;
  if (node.def.op == "CallResults")
    inputs.erase(inputs.begin(), inputs.begin() + std::ssize(node.outputs));
  if (const Node* next = node.back_edge) inputs.push_back({next, 0});
  std::erase_if(inputs, [](Edge input) { return !carries_gradient(input.info()); });
  for (Edge& input : inputs) input = origin(input);
  return inputs;
}

}  // namespace actorflow
