#include "ops/import/conventions.hpp"

#include <set>

#include <actorflow/op_registry.hpp>

#include "ops/placement/attributes.hpp"
#include "storage/tensorflow/graph_file.hpp"

namespace actorflow {
namespace {

/// Common ops whose "T" has no default, so that TensorFlow refuses a node without it.
bool must_state_dtype(const std::string& op) {
  // clang-format off
  static const std::set<std::string_view> ops{
      "Abs", "Add", "AddN", "AddV2", "ArgMax", "ArgMin", "AvgPool", "BatchMatMulV2", "BiasAdd",
      "ConcatV2", "Conv2D", "Cos", "DivNoNan", "Elu", "Equal", "Exp", "ExpandDims", "Floor",
      "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "Identity", "Less", "LessEqual", "Log",
      "MatMul", "Max", "Maximum", "Mean", "Min", "Minimum", "Mul", "Neg", "NotEqual", "Pack", "Pad",
      "Pow", "Prod", "RealDiv", "Relu", "Reshape", "Rsqrt", "Sigmoid", "Sin", "Slice", "Softmax",
      "Sqrt", "Square", "SquaredDifference", "Squeeze", "StridedSlice", "Sub", "Sum", "Tanh", "Tile",
      "Transpose"};
  // clang-format on
  return ops.contains(op);
}

void tidy(NodeDef& node, bool keep_devices) {
  if (!keep_devices) {
    node.device.clear();
    node.attrs.erase(attr::colocation);
  }
  if (!node.attrs.contains("T") && must_state_dtype(node.op))
    tensorflow::invalidate(node, "the attribute \"T\" is missing");
  const auto* container = node.attrs.find<std::string>("container");
  if (container != nullptr && *container == "localhost") node.attrs.erase("container");
}

bool has_side_effect(const NodeDef& node) {
  static const std::set<std::string_view> others{"Assert", "Case", "If", "StatefulPartitionedCall",
                                                 "While"};
  if (others.contains(node.op)) return true;
  const OpDef* op = find_op(node.op);
  return op != nullptr && (op->effect == Effect::writes || op->effect == Effect::commits ||
                           op->effect == Effect::queue);
}

void add_branches(const NodeDef& node, std::set<std::string>& names) {
  for (const char* key : {"then_branch", "else_branch", "cond", "body"}) {
    if (const auto* name = node.attrs.find<std::string>(key)) names.insert(*name);
  }
  if (const auto* list = node.attrs.find<std::vector<std::string>>("branches"))
    names.insert(list->begin(), list->end());
}

}  // namespace

void apply_conventions(GraphDef& graph, bool keep_devices) {
  std::set<std::string> branches;
  const auto visit = [&](std::vector<NodeDef>& nodes) {
    for (NodeDef& node : nodes) {
      tidy(node, keep_devices);
      add_branches(node, branches);
    }
  };
  visit(graph.nodes);
  for (FunctionDef& function : graph.functions) visit(function.nodes);

  // A call runs every side effect of a function that lists none. A branch or a loop is merged into
  // the graph around it, and so runs only what is needed.
  for (FunctionDef& function : graph.functions) {
    if (!function.effects.empty() || branches.contains(function.name)) continue;
    for (const NodeDef& node : function.nodes) {
      if (has_side_effect(node)) function.effects.push_back(node.name);
    }
  }
}

}  // namespace actorflow
