#include <actorflow/graph.hpp>

#include "ops/add_variable.hpp"
#include "ops/graph_state.hpp"
#include "ops/placement/scopes.hpp"
#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {
namespace {

using detail::GraphState;

NodeDef make_def(const Graph& graph, std::string name, std::string_view op, Outputs inputs,
                 Attrs attrs) {
  // A copy, since it may add nodes and open scopes of its own.
  if (const auto adapt = current_scopes(graph).adapt_inputs) adapt(inputs);
  const Scopes& scopes = current_scopes(graph);
  const OpDef* known = scopes.container.empty() ? nullptr : find_op(op);
  if (known != nullptr && known->effect == Effect::declares && !attrs.contains("container")) {
    attrs.set("container", scopes.container);
  }
  NodeDef def{std::move(name), std::string{op}, {}, scopes.control_inputs, {}, std::move(attrs)};
  try {
    for (const Output& input : inputs) {
      def.inputs.push_back({GraphAccess::node_in(graph, input).def.name, input.port()});
    }
  } catch (const Error& error) {
    throw error.at(fmt::format("{} \"{}\"", op, def.name));
  }
  apply_device_scopes(graph, def);
  return def;
}

/// Adds the functions and the nodes, or none of either.
void add_all(GraphState& state, const GraphDef& def, const ImportOptions* import) {
  FunctionLibrary before = state.functions;
  try {
    for (const FunctionDef& function : def.functions) {
      if (state.functions.try_emplace(function.name, function).first->second == function) continue;
      fail(ErrorCode::already_exists, "another function has the name \"{}\"", function.name);
    }
    state.add(def.nodes, import);
  } catch (...) {
    state.functions = std::move(before);
    throw;
  }
}

}  // namespace

/// A variable's nodes are added together, so that a running session never sees it without its
/// initializer.
Variable add_variable(Graph& graph, std::string_view wanted_name, const TensorType& type,
                      const Output& initial, const VariableOptions& options, Attrs attrs) {
  GraphState& state = GraphAccess::state(graph);
  const std::string name = state.claim_name(wanted_name);
  const auto scope = independent_scope(graph, name + "/");
  attrs.set("dtype", type.dtype);
  attrs.set("shape", type.shape);
  attrs.set(attr::trainable, options.trainable && !options.slot_of && is_floating(type.dtype));
  if (options.slot_of) attrs.set(attr::slot_of, options.slot_of.name());

  const bool is_slot = options.slot_of && options.slot_of.graph() == graph;
  const auto place =
      is_slot ? placed_with(options.slot_of) : enter_scopes(graph, current_scopes(graph));
  std::vector<NodeDef> defs{make_def(graph, name, "VarHandleOp", {}, std::move(attrs))};
  const auto beside = placed_on(graph, defs[0].device);
  if (initial)
    defs.push_back(make_def(graph, name + "/initializer", "AssignVariableOp", {initial}, {}));
  defs.push_back(make_def(graph, name + "/read", "ReadVariableOp", {}, {{"dtype", type.dtype}}));
  for (NodeDef& user : std::span{defs}.subspan(1)) user.inputs.insert(user.inputs.begin(), {name});
  return Variable{GraphAccess::operation(graph, *state.add(std::move(defs))).output()};
}

Graph GraphAccess::graph(const Operation& operation) {
  node(operation);
  return Graph{operation.graph_};
}

const Node& GraphAccess::node(const Operation& operation) {
  require(operation.node_ != nullptr, "an empty Output, Variable or Operation was used");
  return *operation.node_;
}

const Node& GraphAccess::node_in(const Graph& graph, const Operation& operation) {
  const Node& found = node(operation);
  require(operation.graph_ == graph.state_, "\"{}\" belongs to another graph", found.def.name);
  return found;
}

Operation GraphAccess::operation(const Graph& graph, const Node& node) {
  Operation operation;
  operation.graph_ = graph.state_;
  operation.node_ = &node;
  return operation;
}

Graph::Scope::~Scope() { state_->scopes.pop_back(); }

Graph Operation::graph() const { return GraphAccess::graph(*this); }
const NodeDef& Operation::def() const { return GraphAccess::node(*this).def; }
size_t Operation::output_count() const { return GraphAccess::node(*this).outputs.size(); }

Output Operation::input(size_t index) const {
  require(index < def().inputs.size(), "{} has no input {}", node_->label(), index);
  const Edge edge = index < node_->inputs.size() ? node_->inputs[index] : Edge{node_->back_edge};
  require(edge.node != nullptr, "the loop of {} is unfinished", node_->label());
  return output_of(graph(), edge);
}

Output Operation::output(size_t port) const {
  if (port >= output_count())
    fail(ErrorCode::not_found, "{} has no output {}", node_->label(), port);
  Output output;
  output.operation_ = *this;
  output.port_ = static_cast<int>(port);
  return output;
}

std::vector<Output> Operation::outputs() const {
  std::vector<Output> all;
  for (size_t port = 0; port < output_count(); ++port) all.push_back(output(port));
  return all;
}

Graph Output::graph() const { return operation_.graph(); }
std::string Output::name() const { return TensorName{operation_.name(), port_}.to_string(); }
DType Output::dtype() const { return edge_of(*this).info().dtype; }
const Shape& Output::shape() const { return edge_of(*this).info().shape; }

Variable::Variable(const Output& read) : Output{read} {
  require(
      operation().def().op == "ReadVariableOp" && handle().operation().def().op == "VarHandleOp",
      "\"{}\" is not a variable", read.name());
}

std::string Variable::name() const { return edge_of(handle()).info().resource->name; }

bool Variable::trainable() const {
  return handle().operation().def().attrs.get_or(attr::trainable, false);
}

Operation Variable::initializer() const {
  const Node* node = GraphAccess::state(graph()).initializer_of(GraphAccess::node(handle()));
  return node == nullptr ? Operation{} : GraphAccess::operation(graph(), *node);
}

Output Variable::read() const {
  return graph().add("ReadVariableOp", {handle()}, {{"dtype", dtype()}}).output();
}

Output Variable::is_initialized() const {
  return graph().add("VarIsInitializedOp", {handle()}).output();
}

Output Operand::like(const Output& other) const {
  if (output_) return output_;
  const Tensor value = number_.cast(other.dtype());
  require(!is_integer(value.dtype()) || value.cast(number_.dtype()) == number_,
          "\"{}\" is {}, which cannot hold the number {}: cast it first", other.name(),
          other.dtype(), number_.cast(DType::float64).item<double>());
  return other.graph().constant(value);
}

Graph::Graph() : state_{std::make_shared<GraphState>()} {}
Graph::Graph(const GraphDef& def) : Graph{} { extend(def); }

Graph Graph::load(const std::filesystem::path& path, const ImportOptions& options) {
  const std::string bytes = read_file(path);
  try {
    Graph graph;
    graph.import(GraphDef::from_bytes(bytes), options);
    return graph;
  } catch (const Error& error) {
    throw error.at(path.string());
  }
}

void Graph::save(const std::filesystem::path& path) const { write_file(path, to_def().to_bytes()); }

GraphDef Graph::to_def() const {
  GraphDef def;
  for (const Node* node : state_->nodes()) def.nodes.push_back(node->def);
  for (const auto& named : state_->functions) def.functions.push_back(named.second);
  return def;
}

void Graph::extend(const GraphDef& def) { add_all(*state_, def, nullptr); }

void Graph::import(const GraphDef& def, const ImportOptions& options) {
  add_all(*state_, def, &options);
}

Operation Graph::add(std::string_view op, const std::vector<Output>& inputs, Attrs attrs,
                     std::string_view name) {
  const std::string claimed = state_->claim_name(name.empty() ? op : name);
  std::vector<NodeDef> defs;
  defs.push_back(make_def(*this, claimed, op, inputs, std::move(attrs)));
  state_->add(std::move(defs));
  return operation(claimed);
}

Output Graph::placeholder(std::string_view name, DType dtype, const Shape& shape) {
  return add("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}}, name).output();
}

Output Graph::constant(const Tensor& value) {
  const auto scope = independent_scope(*this, state_->scopes.back().prefix);
  return add("Const", {}, {{"dtype", value.dtype()}, {"value", value.clone()}}).output();
}

Variable Graph::variable(std::string_view name, const Output& initial,
                         const VariableOptions& options) {
  return add_variable(*this, name, {initial.dtype(), initial.shape()}, initial, options);
}

Variable Graph::variable(std::string_view name, const Tensor& initial,
                         const VariableOptions& options) {
  return variable(name, constant(initial), options);
}

Variable Graph::variable(std::string_view name, DType dtype, const Shape& shape,
                         const VariableOptions& options) {
  return add_variable(*this, name, {dtype, shape}, {}, options);
}

size_t Graph::node_count() const { return state_->size(); }

Operation Graph::operation(std::string_view name) const {
  const Node* node = state_->find(name);
  if (node == nullptr) fail(ErrorCode::not_found, "the graph has no node \"{}\"", name);
  return GraphAccess::operation(*this, *node);
}

Output Graph::output(std::string_view name) const {
  const TensorName parsed = TensorName::parse(name);
  return operation(parsed.node).output(parsed.port);
}

std::vector<Variable> Graph::variables() const {
  std::vector<Variable> all;
  for (const Node* node : state_->nodes()) {
    if (node->is_variable()) {
      all.emplace_back(GraphAccess::operation(*this, *node).output());
    }
  }
  return all;
}

std::vector<Variable> Graph::trainable_variables() const {
  std::vector<Variable> all = variables();
  std::erase_if(all, [](const Variable& variable) { return !variable.trainable(); });
  return all;
}

Graph::Scope Graph::name_scope(std::string_view name) {
  Scopes scopes = state_->scopes.back();
  scopes.prefix = state_->claim_name(name) + "/";
  return enter_scopes(*this, std::move(scopes));
}

Graph::Scope Graph::device_scope(std::string_view device) {
  Scopes scopes = state_->scopes.back();
  scopes.device = scopes.device.overridden_by(DeviceName::parse(device));
  return enter_scopes(*this, std::move(scopes));
}

Graph::Scope Graph::container_scope(std::string_view container) {
  Scopes scopes = state_->scopes.back();
  scopes.container = container;
  return enter_scopes(*this, std::move(scopes));
}

Graph::Scope Graph::control_dependencies(const std::vector<Operation>& operations) {
  Scopes scopes = state_->scopes.back();
  for (const Operation& operation : operations) {
    scopes.control_inputs.push_back(GraphAccess::node_in(*this, operation).def.name);
  }
  return enter_scopes(*this, std::move(scopes));
}

}  // namespace actorflow
