#include <actorflow/inspect.hpp>

#include <unordered_map>

#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// For the inside of a quoted label.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    result += static_cast<unsigned char>(c) < ' ' ? '?' : c;
  }
  return result;
}

std::string_view style_of(const Node& node) {
  if (node.def.op == "Placeholder") return ", shape=ellipse";
  if (node.def.op == "Const") return ", color=gray, fontcolor=gray40";
  return node.effect() == Effect::declares ? ", shape=cylinder" : "";
}

std::string node_statements(const std::vector<const Node*>& nodes) {
  std::map<std::string_view, std::string> by_scope;
  for (const Node* node : nodes) {
    const std::string_view name = node->def.name;
    const size_t slash = name.find('/');
    by_scope[name.substr(0, slash == std::string_view::npos ? 0 : slash)] +=
        fmt::format("    n{} [label=\"{}\\n{}\"{}];\n", node->id, escaped(name),
                    escaped(node->def.op), style_of(*node));
  }
  std::string text;
  for (const auto& [scope, statements] : by_scope) {
    text += scope.empty()
                ? statements
                : fmt::format("  subgraph \"cluster {0}\" {{\n    label=\"{0}\";\n{1}  }}\n",
                              escaped(scope), statements);
  }
  return text;
}

std::string edge_statements(const Node& node) {
  std::string text;
  for (const Edge input : node.inputs) {
    const ValueInfo& info = input.info();
    const std::string port = input.port > 0 ? fmt::format(":{} ", input.port) : "";
    const std::string shape = info.dtype == DType::resource ? "" : " " + info.shape.to_string();
    text += fmt::format("  n{} -> n{} [label=\"{}{}{}\"];\n", input.node->id, node.id, port,
                        info.dtype, shape);
  }
  for (const Node* control : node.control_inputs)
    text += fmt::format("  n{} -> n{} [style=dashed];\n", control->id, node.id);
  if (const Node* back = node.back_edge)
    text += fmt::format("  n{} -> n{} [constraint=false];\n", back->id, node.id);
  return text;
}

}  // namespace

std::vector<LayerParameters> parameters_by_layer(const Graph& graph) {
  std::vector<LayerParameters> layers;
  std::unordered_map<std::string, size_t> positions;
  for (const Variable& variable : graph.variables()) {
    if (variable.handle().operation().def().attrs.contains(attr::slot_of)) continue;
    const std::string name = variable.name();
    const auto [place, added] = positions.emplace(name.substr(0, name.rfind('/')), layers.size());
    if (added) layers.push_back({place->first});
    LayerParameters& layer = layers[place->second];
    int64_t& count = variable.trainable() ? layer.trainable : layer.other;
    count += std::clamp<int64_t>(variable.shape().element_count(), 0, INT64_MAX - count);
  }
  return layers;
}

std::string to_graphviz(const Graph& graph) {
  const std::vector<const Node*> nodes = nodes_of(graph);
  std::string text = "digraph actorflow {\n  node [shape=box];\n  edge [fontsize=10];\n";
  text += node_statements(nodes);
  for (const Node* node : nodes) text += edge_statements(*node);
  return text + "}\n";
}

}  // namespace actorflow
