#include "actors/strategies/replicated_graph.hpp"

#include <actorflow/ops.hpp>

#include "ops/graph_state.hpp"
#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

std::string prefix_of_copy(size_t copy) {
  return copy == 0 ? "" : fmt::format("_replica_{}/", copy);
}

TensorName name_of(const Output& output) { return {output.operation().name(), output.port()}; }

NodeDef placed(const Node& node, const DeviceName& device) {
  NodeDef def = node.def;
  def.device = device.to_string();
  def.attrs.erase(attr::colocation);
  return def;
}

/// It still passes control on, and stays in its loop or branch.
void silence(NodeDef& def, const Node& original) {
  for (size_t i = 0; i < def.inputs.size(); ++i) {
    if (!original.inputs[i].info().resource) def.control_inputs.push_back(def.inputs[i].node);
  }
  def.op = "NoOp";
  def.inputs.clear();
  def.attrs = {};
}

class NodeCopier {
 public:
  NodeCopier(const StepAnatomy& step, const NodeHomes& homes, const NodeList& nodes,
             const CopyRules& rules)
      : step_{step}, homes_{homes}, rules_{rules} {
    for (const Node* node : nodes) {
      // Mirrors stay the same only if their updates draw the same numbers.
      const bool draws_once = rules.means != nullptr && node->effect() == Effect::random;
      if (!step.is_shared(*node) && !draws_once) copied_.insert(node);
    }
  }

  bool copies(const Node& node) const { return copied_.contains(&node); }

  NodeDef copy(const Node& node) const {
    const bool is_silent = changes_variable(node) && !rules_.writes && !is_mirrored(node);
    const bool stays_here = is_silent || is_mirrored(node) ||
                            (rules_.mirror != nullptr && variable_tied_to(node) == nullptr);
    NodeDef def = placed(node, stays_here ? rules_.device : homes_.of(node, rules_.device));
    def.name = name_in_copy(node);
    link(def, node);
    if (def.op == "Enter")
      def.attrs.set("frame_name", rules_.prefix + def.attrs.get<std::string>("frame_name"));
    // A node with seeds of its own is not keyed by its name.
    if (node.effect() == Effect::random && has_own_seed(def)) {
      def.attrs.set("seed2", def.attrs.get_or<int64_t>("seed2", 0) ^
                                 static_cast<int64_t>(hash64(rules_.prefix)));
    }
    if (is_silent) silence(def, node);
    return def;
  }

 private:
  static bool has_own_seed(const NodeDef& def) {
    return def.attrs.get_or<int64_t>("seed", 0) != 0 || def.attrs.get_or<int64_t>("seed2", 0) != 0;
  }

  bool is_mirrored(const Node& node) const {
    const ResourceInfo* variable = variable_tied_to(node);
    return variable != nullptr && rules_.mirror != nullptr &&
           rules_.mirror->handles.contains(variable->name);
  }

  std::string name_in_copy(const Node& node) const {
    if (copies(node)) return rules_.prefix + node.def.name;
    const bool stands_in = step_.is_shared(node) && is_mirrored(node) && !step_.fed.contains(&node);
    return stands_in ? rules_.mirror->prefix + node.def.name : node.def.name;
  }

  void link(NodeDef& def, const Node& node) const {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (rules_.means != nullptr && rules_.means->contains({&node, i})) {
        def.inputs[i] = name_of(rules_.means->at({&node, i}));
      } else {
        def.inputs[i].node = name_in_copy(*node.inputs[i].node);
      }
    }
    if (const Node* next = node.back_edge) def.inputs[1].node = name_in_copy(*next);
    def.control_inputs.clear();
    for (const Node* control : node.control_inputs) {
      if (rules_.means == nullptr || !step_.varying.contains(control))
        def.control_inputs.push_back(name_in_copy(*control));
    }
  }

  const StepAnatomy& step_;
  const NodeHomes& homes_;
  const CopyRules& rules_;
  std::unordered_set<const Node*> copied_;
};

}  // namespace

Output read_where_declared(const Output& handle) {
  Graph graph = handle.graph();
  const NodeDef& variable = handle.operation().def();
  const auto there = graph.device_scope(variable.device);
  return graph.add("ReadVariableOp", {handle}, {{"dtype", variable.attrs.get<DType>("dtype")}})
      .output();
}

ReplicatedGraph::ReplicatedGraph(const StepAnatomy& step, const ReplicaLayout& layout,
                                 const SharePlan& shares, const Attrs& input_attrs,
                                 bool obeys_model)
    : step_{step}, layout_{layout}, homes_{step, layout, obeys_model} {
  const detail::GraphState& model = GraphAccess::state(step.graph);
  GraphAccess::state(graph_).functions = model.functions;
  add_inputs(shares, input_attrs);
  std::vector<NodeDef> defs{begin_copy()};
  for (const Node* node : model.nodes()) {
    if (node == step.dequeue || node == step.dequeue->inputs[0].node) continue;
    defs.push_back(placed(*node, homes_.of(*node, layout.device_of_copy[0])));
    if (auto dataset = model.dataset(node->def.name))
      GraphAccess::state(graph_).set_dataset(node->def.name, std::move(dataset));
  }
  import(std::move(defs));
}

void ReplicatedGraph::add_inputs(const SharePlan& shares, const Attrs& attrs) {
  const Dataset batches = step_.global_batches();
  for (int replica = 0; replica < layout_.replicas; ++replica) {
    NodeDef def = placed(*step_.dequeue->inputs[0].node, layout_.device_of_input[replica]);
    def.name.insert(0, prefix_of_copy(replica));
    for (const auto& [name, value] : attrs) def.attrs.set(name, value);
    def.attrs.set("replica", int64_t{replica});
    import({def});
    inputs_.push_back(Input::bind(graph_, def.name, shares.share(batches, replica)));
  }
}

NodeDef ReplicatedGraph::begin_copy() {
  const size_t number = copies_.size();
  Copy& copy = copies_.emplace_back(Copy{prefix_of_copy(number), layout_.device_of_copy[number]});
  const auto named = independent_scope(graph_, fmt::format("_batch_{}/", number));
  for (size_t i = 0; number >= inputs_.size() && i < step_.dequeue->outputs.size(); ++i) {
    const ValueInfo& component = step_.dequeue->outputs[i];
    copy.batch.push_back(graph_.placeholder("fed", component.dtype, component.shape));
  }
  if (number < inputs_.size()) {
    const auto at_input = graph_.device_scope(layout_.device_of_input[number].to_string());
    copy.batch = inputs_[number].next();
  }
  const auto here = graph_.device_scope(copy.device.to_string());
  copy.records = size_along(copy.batch[0], 0);

  NodeDef def{copy.prefix + step_.dequeue->def.name, "IdentityN", {}, {}, copy.device.to_string()};
  for (const Output& component : copy.batch) def.inputs.push_back(name_of(component));
  if (const double seconds = layout_.sleep_of_copy[number]; seconds != 0)
    def.control_inputs.push_back(graph_.add("Sleep", {}, {{"seconds", seconds}}).name());
  return def;
}

void ReplicatedGraph::add_copy(const NodeList& nodes, bool writes, const VariableMirror* mirror) {
  NodeDef batch = begin_copy();
  const Copy& copy = copies_.back();
  std::vector<NodeDef> defs = copied_defs(nodes, {copy.prefix, copy.device, mirror, writes});
  *std::ranges::find(defs, batch.name, &NodeDef::name) = batch;
  import(std::move(defs));
}

void ReplicatedGraph::copy_nodes(const NodeList& nodes, const CopyRules& rules) {
  import(copied_defs(nodes, rules));
}

std::vector<NodeDef> ReplicatedGraph::copied_defs(const NodeList& nodes,
                                                  const CopyRules& rules) const {
  const NodeCopier copier{step_, homes_, nodes, rules};
  std::vector<NodeDef> defs;
  for (const Node* node : nodes) {
    if (copier.copies(*node)) defs.push_back(copier.copy(*node));
  }
  return defs;
}

VariableMirror ReplicatedGraph::add_mirror(const std::string& prefix, const DeviceName& device,
                                           const NodeList& nodes,
                                           const std::set<std::string>& left_out) {
  std::vector<NodeDef> defs;
  std::map<std::string, std::string> handle_names;
  for (const Node* node : nodes) {
    const ResourceInfo* variable = variable_tied_to(*node);
    if (variable == nullptr || left_out.contains(variable->name) || !step_.is_shared(*node))
      continue;
    NodeDef& def = defs.emplace_back(placed(*node, device));
    def.name.insert(0, prefix);
    for (TensorName& input : def.inputs) input.node.insert(0, prefix);
    if (node->effect() != Effect::declares) continue;
    handle_names.emplace(variable->name, node->def.name);
    def.attrs.erase("container");
    def.attrs.set("shared_name", prefix + variable->name);
    def.attrs.set(attr::transient, true);
    def.attrs.set(attr::trainable, false);
    if (def.attrs.contains(attr::slot_of))
      def.attrs.set(attr::slot_of, prefix + def.attrs.get<std::string>(attr::slot_of));
  }
  import(std::move(defs));
  VariableMirror mirror{prefix, device};
  for (const auto& [variable, handle] : handle_names)
    mirror.handles[variable] = {graph_.output(handle), graph_.output(prefix + handle)};
  return mirror;
}

/// The model may have been imported, and hold nodes that only fail the steps that need them.
void ReplicatedGraph::import(std::vector<NodeDef> defs) {
  const ImportOptions options{.allow_files = true};
  GraphAccess::state(graph_).add(std::move(defs), &options);
}

Operation ReplicatedGraph::find(const std::string& prefix, const Node& node) const {
  const Node* own = GraphAccess::state(graph_).find(prefix + node.def.name);
  return own != nullptr ? GraphAccess::operation(graph_, *own) : graph_.operation(node.def.name);
}

Output ReplicatedGraph::find(const std::string& prefix, Edge edge) const {
  return find(prefix, *edge.node).output(edge.port);
}

Targets ReplicatedGraph::find(const std::string& prefix, const NodeList& nodes) const {
  Targets found;
  for (const Node* node : nodes) found.push_back(find(prefix, *node));
  return found;
}

}  // namespace actorflow
