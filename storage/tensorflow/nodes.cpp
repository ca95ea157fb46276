#include "storage/tensorflow/nodes.hpp"

#include <unordered_map>

#include "schema/fail.hpp"
#include "storage/tensorflow/graph_file.hpp"
#include "storage/tensorflow/output_arguments.hpp"

namespace actorflow::tensorflow {
namespace {

/// Up to this version of the format, a placeholder's shape of [] means any shape.
constexpr int last_vague_placeholder_version = 21;
/// A constant that repeats one value for more than this is filled in when a step needs it.
constexpr size_t most_bytes_to_expand = size_t{1} << 20;

template <class T, class Field, class Convert = std::identity>
Attr list_of(const Field& field, Convert convert = {}) {
  std::vector<T> items;
  items.reserve(field.size());
  for (const auto& item : field) items.push_back(convert(item));
  return items;
}

/// An empty list has no type, and so gives nothing.
std::optional<Attr> to_list(const wire::AttrList& list) {
  if (!list.texts().empty()) return list_of<std::string>(list.texts());
  if (!list.integers().empty()) return list_of<int64_t>(list.integers());
  if (!list.reals().empty()) return list_of<double>(list.reals());
  if (!list.flags().empty()) return list_of<int64_t>(list.flags());
  if (!list.dtypes().empty()) return list_of<DType>(list.dtypes(), to_dtype);
  if (!list.shapes().empty()) return list_of<Shape>(list.shapes(), to_shape);
  if (!list.functions().empty())
    return list_of<std::string>(list.functions(), [](const wire::Named& f) { return f.name(); });
  require(list.tensors().empty(), "an attribute cannot hold a list of tensors");
  return std::nullopt;
}

/// Turns "node:argument:index", as a function's nodes refer to each other, into a node and a port.
class FunctionScope {
 public:
  using Functions = std::unordered_map<std::string_view, const wire::Function*>;

  FunctionScope(const std::vector<NodeDef>& nodes, const Functions& functions)
      : functions_{functions} {
    for (const NodeDef& node : nodes) nodes_.emplace(node.name, &node);
  }

  TensorName resolve(std::string_view reference) {
    const size_t first = reference.find(':');
    const size_t last = reference.rfind(':');
    if (first == std::string_view::npos) return {std::string{reference}};
    int64_t index = 0;
    if (last != first) index = TensorName::parse(reference).port;
    const auto node = nodes_.find(reference.substr(0, first));
    require(node != nodes_.end(), "the input {:?} does not exist", reference);
    const std::string_view rest = reference.substr(first + 1);
    const int64_t port = start_of(*node->second, rest.substr(0, rest.find(':'))) + index;
    require(port <= INT32_MAX, "the input {:?} does not exist", reference);
    return {node->second->name, static_cast<int>(port)};
  }

 private:
  int64_t start_of(const NodeDef& node, std::string_view argument) {
    if (const auto called = functions_.find(node.op); called != functions_.end()) {
      const auto& outputs = called->second->signature().outputs();
      return std::find_if(outputs.begin(), outputs.end(),
                          [&](const auto& output) { return output.name() == argument; }) -
             outputs.begin();
    }
    return first_port(node, argument).value_or(0);
  }

  const Functions& functions_;
  std::unordered_map<std::string_view, const NodeDef*> nodes_;
};

/// Sorts a node's inputs into values and control inputs.
template <class Resolve>
void link(const wire::Node& stored, NodeDef& node, const Resolve& resolve) {
  try {
    for (const std::string& input : stored.inputs()) {
      if (input.starts_with('^')) {
        node.control_inputs.push_back(input.substr(1));
      } else {
        node.inputs.push_back(resolve(input));
      }
    }
  } catch (const Error& error) {
    throw error.at(fmt::format("{} \"{}\"", stored.op(), stored.name()));
  }
}

class GraphReader {
 public:
  GraphReader(const wire::Graph& stored, size_t memory_limit)
      : stored_{stored}, memory_left_{memory_limit} {
    for (const wire::Function& function : stored.library().functions())
      functions_.emplace(function.signature().name(), &function);
    for (const wire::TextPair& pair : stored.library().gradients())
      gradients_.emplace(pair.key(), pair.value());
  }

  GraphDef read() {
    GraphDef graph{read_nodes(stored_.nodes())};
    for (int i = 0; i < stored_.nodes_size(); ++i)
      link(stored_.nodes(i), graph.nodes[i], TensorName::parse);
    for (const wire::Function& function : stored_.library().functions()) {
      try {
        graph.functions.push_back(read_function(function));
      } catch (const Error& error) {
        throw error.at(fmt::format("in the function \"{}\"", function.signature().name()));
      }
    }
    return graph;
  }

 private:
  /// Without their inputs, in the same order. Any nodes that had to be made come after them.
  std::vector<NodeDef> read_nodes(const google::protobuf::RepeatedPtrField<wire::Node>& stored) {
    std::vector<NodeDef> nodes;
    nodes.reserve(stored.size());
    for (const wire::Node& node : stored) nodes.push_back(read_node(node));
    std::move(made_.begin(), made_.end(), std::back_inserter(nodes));
    made_.clear();
    return nodes;
  }

  NodeDef read_node(const wire::Node& stored) {
    NodeDef node{.name = stored.name(), .op = stored.op(), .device = stored.device()};
    std::string problem;
    for (const auto& attr : stored.attrs()) {
      // TensorFlow's private attributes are hints, and must not be taken for our own. Only its
      // colocation groups mean the same here.
      if (attr.key().starts_with('_') && attr.key() != "_class") continue;
      try {
        read_attr(attr.key(), attr.value(), node);
      } catch (const Error& error) {
        problem = error.at(fmt::format("its attribute \"{}\"", attr.key())).what();
      }
    }
    if (!problem.empty()) invalidate(node, problem);
    const Shape* shape = node.attrs.find<Shape>("shape");
    if (node.op == "Placeholder" && shape != nullptr && shape->rank() == 0 &&
        stored_.versions().producer() <= last_vague_placeholder_version)
      node.attrs.erase("shape");
    return node;
  }

  void read_attr(const std::string& key, const wire::AttrValue& value, NodeDef& node) {
    using Value = wire::AttrValue;
    Attrs& attrs = node.attrs;
    switch (value.value_case()) {
      case Value::kText:
        return attrs.set(key, value.text());
      case Value::kInteger:
        return attrs.set(key, int64_t{value.integer()});
      case Value::kReal:
        return attrs.set(key, double{value.real()});
      case Value::kFlag:
        return attrs.set(key, value.flag());
      case Value::kDtype:
        return attrs.set(key, to_dtype(value.dtype()));
      case Value::kShape:
        return attrs.set(key, to_shape(value.shape()));
      case Value::kFunction:
        return attrs.set(key, value.function().name());
      case Value::kTensor:
        return read_tensor(key, StoredTensor{value.tensor()}, node);
      case Value::kList:
        if (auto list = to_list(value.list())) attrs.set(key, std::move(*list));
        return;
      case Value::kParameter:
        // A function may leave its types to the call, and ops find those from their inputs.
        return attrs.set(key, "$" + value.parameter());
      default:
        return;
    }
  }

  void read_tensor(const std::string& key, const StoredTensor& tensor, NodeDef& node) {
    const size_t bytes = tensor.repeated_bytes();
    if (bytes > std::min(memory_left_, most_bytes_to_expand) && node.op == "Const" &&
        key == "value" && tensor.only_value().has_value())
      return become_fill(node, tensor);
    require(bytes <= memory_left_, "its shape {} takes the graph's constants past the memory limit",
            tensor.shape());
    memory_left_ -= bytes;
    node.attrs.set(key, tensor.expand());
  }

  void become_fill(NodeDef& node, const StoredTensor& tensor) {
    const auto add_input = [&](std::string_view part, const Tensor& value) {
      made_.push_back({.name = fmt::format("{}/_{}", node.name, part),
                       .op = "Const",
                       .attrs = {{"dtype", value.dtype()}, {"value", value}}});
      node.inputs.push_back({made_.back().name});
    };
    node.op = "Fill";
    node.attrs.set("T", tensor.only_value().dtype());
    add_input("dims", Tensor::of<int64_t>({tensor.shape().begin(), tensor.shape().end()}));
    add_input("value", tensor.only_value());
  }

  static NodeDef read_argument(const wire::Function::Argument& argument) {
    NodeDef node{.name = argument.name(), .op = "Placeholder"};
    try {
      node.attrs.set("dtype", to_dtype(argument.dtype()));
    } catch (const Error&) {
      // The dtype is the call's, and if we cannot hold it, the call's input is what fails.
    }
    return node;
  }

  FunctionDef read_function(const wire::Function& stored) {
    FunctionDef function{.name = stored.signature().name(), .nodes = read_nodes(stored.nodes())};
    for (const auto& argument : stored.signature().inputs()) {
      function.nodes.push_back(read_argument(argument));
      function.arguments.push_back(argument.name());
    }
    FunctionScope scope{function.nodes, functions_};
    const auto resolve = [&](std::string_view reference) { return scope.resolve(reference); };
    for (int i = 0; i < stored.nodes_size(); ++i) link(stored.nodes(i), function.nodes[i], resolve);

    std::unordered_map<std::string_view, std::string_view> results;
    for (const wire::TextPair& result : stored.results()) results[result.key()] = result.value();
    for (const auto& output : stored.signature().outputs()) {
      require(results.contains(output.name()), "its result \"{}\" is missing", output.name());
      function.results.push_back(resolve(results[output.name()]));
    }
    for (const wire::TextPair& effect : stored.control_results())
      function.effects.push_back(effect.value());
    // The file lists them in the order of a hash table.
    std::sort(function.effects.begin(), function.effects.end());
    function.gradient = gradients_[function.name];
    return function;
  }

  const wire::Graph& stored_;
  size_t memory_left_;
  FunctionScope::Functions functions_;
  std::map<std::string, std::string> gradients_;
  std::vector<NodeDef> made_;
};

}  // namespace

void invalidate(NodeDef& node, const std::string& reason) {
  node.attrs.set("op", std::exchange(node.op, "Invalid"));
  node.attrs.set("reason", reason);
}

GraphDef to_graph(const wire::Graph& graph, size_t memory_limit) {
  return GraphReader{graph, memory_limit}.read();
}

}  // namespace actorflow::tensorflow
