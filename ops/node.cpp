#include "ops/node.hpp"

#include "ops/building/stand_ins.hpp"
#include "ops/graph_state.hpp"
#include "schema/fail.hpp"

namespace actorflow {

Effect Node::effect() const {
  const bool staged = op->effect == Effect::writes && def.attrs.get_or(attr::commit, false);
  return staged ? Effect::commits : op->effect;
}

bool Node::gives_dead() const { return may_be_dead || op->traits.gives_dead; }

bool Node::declares(ResourceInfo::Kind kind) const {
  return op->effect == Effect::declares && outputs[0].resource->kind == kind;
}

bool Node::is_variable() const {
  return def.op == "ReadVariableOp" && inputs[0].node->declares(ResourceInfo::Kind::variable) &&
         def.name == def.inputs[0].node + "/read";
}

std::string Node::label() const { return fmt::format("{} \"{}\"", original_op(def), def.name); }

std::vector<const Node*> as_set(std::vector<const Node*> nodes) {
  std::ranges::sort(nodes, {}, &Node::id);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return nodes;
}

std::vector<const Node*> ancestry(std::vector<const Node*> roots,
                                  const std::function<bool(Edge)>& is_cut) {
  std::vector<bool> seen;
  std::vector<const Node*> found;
  while (!roots.empty()) {
    const Node* node = roots.back();
    roots.pop_back();
    if (node->id >= seen.size()) seen.resize(2 * node->id + 1);
    if (seen[node->id]) continue;
    seen[node->id] = true;
    found.push_back(node);
    for (const Edge input : node->inputs) {
      if (!is_cut || !is_cut(input)) roots.push_back(input.node);
    }
    roots.insert(roots.end(), node->control_inputs.begin(), node->control_inputs.end());
    if (const Node* next = node->back_edge) roots.push_back(next);
  }
  std::ranges::sort(found, {}, &Node::id);
  return found;
}

std::vector<const Node*> nodes_of(const Graph& graph) { return GraphAccess::state(graph).nodes(); }

const std::string& name_prefix(const Graph& graph) { return current_scopes(graph).prefix; }

Graph::Scope independent_scope(const Graph& graph, const std::string& prefix) {
  Scopes scopes = current_scopes(graph);
  scopes.prefix = prefix;
  scopes.control_inputs.clear();
  return enter_scopes(graph, std::move(scopes));
}

}  // namespace actorflow
