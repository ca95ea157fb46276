#include "apps/command/describe.hpp"

#include <fmt/format.h>

#include <unordered_set>

namespace actorflow::command {
namespace {

std::string type_text(const Graph& graph, const std::string& name) {
  try {
    const Output tensor = graph.output(name);
    return fmt::format("{} {}", to_string(tensor.dtype()), tensor.shape().to_string());
  } catch (const Error&) {
    return "(no such tensor)";
  }
}

std::string signature_list(const LoadedGraph& loaded) {
  std::string text;
  const auto add = [&](std::string_view side, const std::map<std::string, std::string>& names) {
    for (const auto& [name, tensor] : names)
      text +=
          fmt::format("  {} {}: {}, at {}\n", side, name, type_text(loaded.graph, tensor), tensor);
  };
  for (const auto& [name, signature] : loaded.signatures) {
    text += fmt::format("signature {}\n", name);
    add("input ", signature.inputs);
    add("output", signature.outputs);
  }
  return text;
}

/// Such nodes are often left unused, and are seldom what anyone wants to fetch.
bool is_plumbing(const Operation& operation) {
  static const std::unordered_set<std::string_view> ops{
      "Const", "Enter", "Exit", "ReadVariableOp", "Switch", "VarIsInitializedOp"};
  return ops.contains(operation.def().op) ||
         (operation.output_count() > 0 && operation.output().dtype() == DType::resource);
}

std::string ends_list(const Graph& graph) {
  const GraphDef def = graph.to_def();
  std::unordered_set<std::string> used;
  for (const Variable& variable : graph.variables()) {
    used.insert(variable.operation().name());
    if (const Operation initializer = variable.initializer()) used.insert(initializer.name());
  }
  for (const NodeDef& node : def.nodes) {
    for (const TensorName& input : node.inputs) used.insert(input.node);
    used.insert(node.control_inputs.begin(), node.control_inputs.end());
  }
  std::string inputs;
  std::string outputs;
  std::string targets;
  for (const NodeDef& node : def.nodes) {
    if (node.op.starts_with("Placeholder")) {
      inputs += fmt::format("input  {}: {}\n", node.name, type_text(graph, node.name));
    } else if (used.contains(node.name) || is_plumbing(graph.operation(node.name))) {
      continue;
    } else if (graph.operation(node.name).output_count() > 0) {
      outputs += fmt::format("output {}: {}\n", node.name, type_text(graph, node.name));
    } else {
      targets += fmt::format("target {}\n", node.name);
    }
  }
  return inputs + outputs + targets;
}

std::string element_text(const Tensor& elements, int64_t index) {
  const std::string text = elements.rows(index, index + 1).to_string();
  const size_t start = text.find('{') + 1;
  return text.substr(start, text.size() - 1 - start);
}

}  // namespace

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

std::string aligned(const TextTable& table, size_t left) {
  std::vector<size_t> widths;
  for (const std::vector<std::string>& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i)
      text += fmt::format(fmt::runtime(i < left ? "{:<{}}  " : "{:>{}}  "), row[i], widths[i]);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string parameter_table(const std::vector<LayerParameters>& layers) {
  size_t width = std::string_view{"layer"}.size();
  LayerParameters total{"total"};
  for (const LayerParameters& layer : layers) {
    width = std::max(width, layer.layer.size());
    total.trainable += std::min(layer.trainable, INT64_MAX - total.trainable);
    total.other += std::min(layer.other, INT64_MAX - total.other);
  }
  constexpr auto row = "{:<{}}  {:>13}  {:>13}\n";
  std::string text = fmt::format(row, "layer", width, "trainable", "other");
  const auto add = [&](const LayerParameters& layer) {
    text += fmt::format(row, layer.layer, width, with_commas(layer.trainable),
                        with_commas(layer.other));
  };
  std::for_each(layers.begin(), layers.end(), add);
  add(total);
  return text;
}

std::string contents_list(const LoadedGraph& loaded) {
  return loaded.signatures.empty() ? ends_list(loaded.graph) : signature_list(loaded);
}

std::string tensor_text(const Tensor& tensor) {
  constexpr int64_t most = 1000;
  std::string text = fmt::format("{} {}", to_string(tensor.dtype()), tensor.shape().to_string());
  const Tensor elements = tensor.reshaped({tensor.size()});
  const int64_t row = tensor.shape().rank() == 0 ? 1 : tensor.shape()[-1];
  for (int64_t i = 0; i < std::min(most, tensor.size()); ++i)
    text += (i % row == 0 ? "\n  " : " ") + element_text(elements, i);
  if (tensor.size() > most) text += "\n  ... (--out writes every element)";
  return text + "\n";
}

}  // namespace actorflow::command
