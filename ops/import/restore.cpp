#include "ops/import/restore.hpp"

#include <optional>

#include "ops/import/node_index.hpp"

namespace actorflow {
namespace {

/// The top of the graph, or a function's body as one call sees it.
struct Body {
  const std::vector<NodeDef>* nodes;
  /// For each node that is a variable, or an argument that stands for one, the name of its handle.
  std::map<std::string, std::string> handles{};
  std::string root{};
};

/// Goes back past Identity nodes. A saver adds few, and the limit ends a cycle.
TensorName origin_of(TensorName tensor, const NodeIndex& index) {
  for (int hops = 0; hops < 16; ++hops) {
    const NodeDef* node = index.find(tensor.node);
    if (node == nullptr || node->op != "Identity" || node->inputs.size() != 1) break;
    tensor = node->inputs[0];
  }
  return tensor;
}

std::optional<std::string> constant_text(const TensorName& tensor, int element,
                                         const NodeIndex& index) {
  const NodeDef* node = index.find(origin_of(tensor, index).node);
  const Tensor* value = node == nullptr ? nullptr : node->attrs.find<Tensor>("value");
  if (value == nullptr || value->dtype() != DType::string || element >= value->size())
    return std::nullopt;
  return value->values<std::string>()[element];
}

std::optional<StoredAs> restored_value(const TensorName& tensor, const NodeIndex& index) {
  const TensorName origin = origin_of(tensor, index);
  const NodeDef* node = index.find(origin.node);
  if (node == nullptr || node->op != "RestoreV2" || node->inputs.size() != 3) return std::nullopt;
  const auto key = constant_text(node->inputs[1], origin.port, index);
  if (!key) return std::nullopt;
  return StoredAs{*key, constant_text(node->inputs[2], origin.port, index).value_or("")};
}

class Tracer {
 public:
  explicit Tracer(const GraphDef& graph) {
    for (const FunctionDef& function : graph.functions) unvisited_[function.name] = &function;
  }

  std::map<std::string, StoredAs> run(Body top) {
    pending_.push_back(std::move(top));
    while (!pending_.empty()) {
      const Body body = std::move(pending_.back());
      pending_.pop_back();
      visit(body);
    }
    return std::move(found_);
  }

 private:
  void visit(const Body& body) {
    const NodeIndex index{*body.nodes};
    const std::vector<bool> needed = index.needed_by({body.root});
    for (size_t i = 0; i < needed.size(); ++i) {
      const NodeDef& node = (*body.nodes)[i];
      if (!needed[i] && !body.root.empty()) continue;
      if (node.op.ends_with("PartitionedCall")) enter(node, body, index);
      if (node.op != "AssignVariableOp" || node.inputs.size() != 2) continue;
      const auto handle = body.handles.find(origin_of(node.inputs[0], index).node);
      const std::optional<StoredAs> value = restored_value(node.inputs[1], index);
      if (handle != body.handles.end() && value) found_.emplace(handle->second, *value);
    }
  }

  void enter(const NodeDef& call, const Body& caller, const NodeIndex& index) {
    const auto* name = call.attrs.find<std::string>("f");
    const auto entry = unvisited_.extract(name == nullptr ? "" : *name);
    if (!entry) return;
    const FunctionDef& function = *entry.mapped();
    Body body{&function.nodes};
    for (size_t i = 0; i < std::min(call.inputs.size(), function.arguments.size()); ++i) {
      const auto handle = caller.handles.find(origin_of(call.inputs[i], index).node);
      if (handle != caller.handles.end()) body.handles[function.arguments[i]] = handle->second;
    }
    pending_.push_back(std::move(body));
  }

  std::map<std::string, const FunctionDef*> unvisited_;
  std::vector<Body> pending_;
  std::map<std::string, StoredAs> found_;
};

}  // namespace

std::map<std::string, StoredAs> trace_restore(const GraphDef& graph,
                                              const std::string& restore_node) {
  Body top{.nodes = &graph.nodes, .root = restore_node};
  for (const NodeDef& node : graph.nodes) {
    if (node.op == "VarHandleOp") top.handles[node.name] = node.name;
  }
  return Tracer{graph}.run(std::move(top));
}

}  // namespace actorflow
