#include "ops/import/references.hpp"

#include <bitset>
#include <optional>

#include "ops/import/node_index.hpp"

namespace actorflow {
namespace {

/// The op that takes handles where another takes references, which are its first inputs.
struct Twin {
  std::string op;
  size_t references = 1;
  /// Whether the original gives its first reference back, having changed the variable.
  bool updates = true;
};

std::optional<Twin> twin_of(const std::string& op) {
  static const std::map<std::string_view, size_t> optimizers{
      {"AdaMax", 3},    {"Adadelta", 3},        {"Adagrad", 2},
      {"AdagradDA", 3}, {"AdagradV2", 2},       {"Adam", 3},
      {"AddSign", 2},   {"CenteredRMSProp", 4}, {"Ftrl", 3},
      {"FtrlV2", 3},    {"GradientDescent", 1}, {"Momentum", 2},
      {"PowerSign", 2}, {"ProximalAdagrad", 2}, {"ProximalGradientDescent", 1},
      {"RMSProp", 3}};
  if (op == "Assign" || op == "AssignAdd" || op == "AssignSub") return Twin{op + "VariableOp"};
  if (op == "IsVariableInitialized") return Twin{"VarIsInitializedOp", 1, false};
  if (op == "CountUpTo") return Twin{"ResourceCountUpTo", 1, false};
  if (op == "StridedSliceAssign" ||
      (op.starts_with("Scatter") && op != "ScatterNd" && op != "ScatterNdNonAliasingAdd"))
    return Twin{"Resource" + op};
  if (!op.starts_with("Apply") && !op.starts_with("SparseApply")) return std::nullopt;
  const auto found = optimizers.find(std::string_view{op}.substr(op.find("Apply") + 5));
  if (found == optimizers.end()) return std::nullopt;
  return Twin{"Resource" + op, found->second};
}

bool is_variable(const NodeDef& node) { return node.op == "VariableV2" || node.op == "Variable"; }

bool passes_reference_on(const std::string& op) {
  static const std::set<std::string_view> ops{"RefEnter", "RefExit",          "RefIdentity",
                                              "RefMerge", "RefNextIteration", "RefSwitch"};
  return ops.contains(op);
}

/// Whether every output is the first input, with no copy made, in every iteration.
bool shares_memory(const NodeDef& node) {
  if (node.inputs.empty()) return false;
  if (node.op != "Enter") return node.op == "Identity" || node.op == "Switch";
  const bool* is_constant = node.attrs.find<bool>("is_constant");
  return is_constant != nullptr && *is_constant;
}

/// Null unless the node enters a loop.
const std::string* loop_entered(const NodeDef& node) {
  if (node.op != "Enter" && node.op != "RefEnter") return nullptr;
  return node.attrs.find<std::string>("frame_name");
}

std::string variable_name(const NodeDef& node) {
  const auto* shared_name = node.attrs.find<std::string>("shared_name");
  return shared_name && !shared_name->empty() ? *shared_name : node.name;
}

/// Their references were to strings that named the queue, and so are handles already.
bool is_old_queue_op(const std::string& op) {
  static const std::set<std::string_view> ops{
      "FIFOQueue",        "PaddingFIFOQueue", "QueueClose",        "QueueDequeue",
      "QueueDequeueMany", "QueueDequeueUpTo", "QueueEnqueue",      "QueueEnqueueMany",
      "QueueIsClosed",    "QueueSize",        "RandomShuffleQueue"};
  return ops.contains(op);
}

/// Variables may share a bit: that only makes some reads wait longer than they need to.
using VariableSet = std::bitset<256>;

/// What an output of the original graph refers to.
struct Reference {
  /// The position of the variable's first handle among the added nodes.
  size_t variable;
  size_t bit;
  TensorName handle;
  /// A node that any use must wait for; empty if none.
  std::string after{};
  /// Whether the node's own output is as good as a new read that waits for nothing else.
  bool has_fresh_value = true;
};

struct NodeFacts {
  std::optional<Reference> reference;
  /// For an Identity of a reference, and for what passes that on. In TensorFlow it shares the
  /// variable's memory, so a consumer that comes after an update sees that update.
  std::optional<Reference> alias;
  /// What stands for the node in a control edge, which must not need the variable's value.
  std::string control_name;
  /// The variables that it, or any node that it depends on, updates. In a loop, that includes
  /// all that an earlier iteration may have updated.
  VariableSet updated;
};

class Rewriter {
 public:
  Rewriter(std::vector<NodeDef>& nodes, const std::set<std::string>& fed)
      : nodes_{nodes}, fed_{fed}, index_{nodes}, facts_(nodes.size()) {}

  /// Returns the nodes to add.
  std::vector<NodeDef> run() {
    const std::vector<size_t> order = index_.sources_first();
    mark_loop_updates(order);
    for (const size_t position : order) {
      NodeDef& node = nodes_[position];
      NodeFacts& facts = facts_[position];
      for (const size_t source : index_.sources(position)) facts.updated |= facts_[source].updated;
      for (std::string& control : node.control_inputs) control = control_name(control);
      const std::optional<Twin> twin = twin_of(node.op);
      if (is_variable(node)) {
        declare(node, facts);
      } else if (twin && starts_with_references(node, twin->references)) {
        use_twin(node, *twin, facts);
      } else if (passes_reference_on(node.op)) {
        pass_on(node, facts);
      } else {
        if (shares_memory(node)) facts.alias = memory_of(node.inputs[0]);
        read_inputs(node);
      }
    }
    return std::move(added_);
  }

 private:
  size_t bit_of(const NodeDef& variable) {
    const size_t next = bits_.size() % VariableSet{}.size();
    return bits_.emplace(variable_name(variable), next).first->second;
  }

  /// For each node, whether an update is made through the reference that it gives.
  std::vector<bool> updated_through(const std::vector<size_t>& order) const {
    std::vector<bool> marked(nodes_.size());
    for (size_t position = order.size(); position-- > 0;) {
      const NodeDef& node = nodes_[order[position]];
      size_t count = 0;
      if (const auto twin = twin_of(node.op); twin && twin->updates) count = twin->references;
      if (marked[order[position]] && passes_reference_on(node.op)) count = node.inputs.size();
      for (size_t i = 0; i < std::min(count, node.inputs.size()); ++i) {
        const size_t source = index_.position(node.inputs[i].node);
        if (source != NodeIndex::none) marked[source] = true;
      }
    }
    return marked;
  }

  /// Counts a loop's updates at each of its Enters, which all its nodes depend on. The reference of
  /// an update has come through a RefEnter of every loop around it.
  void mark_loop_updates(const std::vector<size_t>& order) {
    const std::vector<bool> marked = updated_through(order);
    std::vector<VariableSet> referred(nodes_.size());
    std::map<std::string, VariableSet> by_loop;
    for (const size_t position : order) {
      if (!marked[position]) continue;
      const NodeDef& node = nodes_[position];
      if (is_variable(node)) referred[position].set(bit_of(node));
      const size_t source = node.inputs.empty() ? position : index_.position(node.inputs[0].node);
      if (source != NodeIndex::none) referred[position] |= referred[source];
      if (const std::string* loop = loop_entered(node)) by_loop[*loop] |= referred[position];
    }
    for (const size_t position : order) {
      if (const std::string* loop = loop_entered(nodes_[position]))
        facts_[position].updated = by_loop[*loop];
    }
  }

  const NodeFacts& facts_of(const std::string& name) const {
    static const NodeFacts nothing;
    const size_t position = index_.position(name);
    return position == NodeIndex::none ? nothing : facts_[position];
  }

  std::string control_name(const std::string& name) const {
    const std::string& other = facts_of(name).control_name;
    return other.empty() ? name : other;
  }

  std::optional<Reference> reference_in(const TensorName& input) const {
    std::optional<Reference> reference = facts_of(input.node).reference;
    if (!reference || input.port == 0) return reference;
    if (input.port > 1 || !is_switch(input.node)) return std::nullopt;
    reference->handle.port = 1;
    return reference;
  }

  /// The variable whose memory the input shares, as a reference or as an alias.
  std::optional<Reference> memory_of(const TensorName& input) const {
    if (fed_.contains(input.node)) return std::nullopt;
    if (std::optional<Reference> direct = reference_in(input)) return direct;
    const int outputs = is_switch(input.node) ? 2 : 1;
    return input.port < outputs ? facts_of(input.node).alias : std::nullopt;
  }

  bool is_switch(const std::string& name) const {
    const NodeDef* node = index_.find(name);
    return node != nullptr && node->op == "Switch";
  }

  /// A node whose control edge is dead when this output is. A Switch's is live on both sides.
  std::string gate_of(const TensorName& output) {
    if (!is_switch(output.node)) return output.node;
    return add({output.node, "Identity", {output}}, "taken").name;
  }

  bool starts_with_references(const NodeDef& node, size_t count) const {
    return node.inputs.size() >= count &&
           std::all_of(node.inputs.begin(), node.inputs.begin() + static_cast<int64_t>(count),
                       [&](const TensorName& input) { return reference_in(input).has_value(); });
  }

  /// Adds a node like this one, named after it.
  NodeDef& add(NodeDef node, const std::string& part) {
    node.name = index_.fresh_name(node.name + "/" + part);
    return added_.emplace_back(std::move(node));
  }

  static void become_read(NodeDef& node, const Reference& reference) {
    node = {node.name, "ReadVariableOp", {reference.handle}, {}, node.device};
    if (!reference.after.empty()) node.control_inputs = {reference.after};
  }

  void declare(NodeDef& node, NodeFacts& facts) {
    NodeDef& handle = add(node, "handle");
    handle.op = "VarHandleOp";
    handle.attrs.set("shared_name", variable_name(node));
    // The older op cannot tell a scalar from an unknown shape.
    const Shape* shape = node.attrs.find<Shape>("shape");
    if (shape == nullptr || (node.op == "Variable" && shape->rank() == 0))
      handle.attrs.set("shape", Shape::unknown());
    facts.reference = {added_.size() - 1, bit_of(node), {handle.name}};
    facts.control_name = handle.name;
    become_read(node, *facts.reference);
  }

  /// Replaces the first inputs with handles, and returns the reference of the very first.
  Reference take_handles(NodeDef& node, size_t count) {
    Reference first = *reference_in(node.inputs[0]);
    for (size_t i = 0; i < count; ++i) {
      const Reference reference = *reference_in(node.inputs[i]);
      node.inputs[i] = reference.handle;
      if (!reference.after.empty()) node.control_inputs.push_back(reference.after);
    }
    return first;
  }

  void use_twin(NodeDef& node, const Twin& twin, NodeFacts& facts) {
    for (size_t i = 0; i < twin.references && twin.updates; ++i)
      facts.updated.set(reference_in(node.inputs[i])->bit);
    Reference reference = take_handles(node, twin.references);
    read_inputs(node);
    if (node.op == "Assign") {
      const bool* validate = node.attrs.find<bool>("validate_shape");
      if (validate != nullptr && !*validate)
        added_[reference.variable].attrs.set("shape", Shape::unknown());
      if (validate == nullptr) node.attrs.set("validate_shape", true);
    }
    if (const DType* dtype = node.attrs.find<DType>("T")) node.attrs.set("dtype", *dtype);
    node.op = twin.op;
    if (!twin.updates) return;
    facts.control_name = reference.after = add(node, "update").name;
    reference.has_fresh_value = true;
    facts.reference = reference;
    become_read(node, reference);
  }

  /// The node goes on to pass the value, and a new one beside it passes the handle.
  void pass_on(NodeDef& node, NodeFacts& facts) {
    node.op.erase(0, std::string_view{"Ref"}.size());
    node.attrs.erase("T");
    if (node.op == "Merge" || node.op == "Exit") {
      facts.reference = rejoin(node);
    } else if (node.op != "NextIteration" && starts_with_references(node, 1)) {
      NodeDef copy = node;
      facts.reference = take_handles(copy, 1);
      read_inputs(copy);
      facts.control_name = add(std::move(copy), "handle").name;
      facts.reference->handle = {facts.control_name};
      facts.reference->after.clear();
      facts.reference->has_fresh_value = false;
    }
    read_inputs(node);
  }

  /// Where branches or iterations meet, the handle is taken from its source again. If the inputs
  /// refer to different variables, the output is only a value.
  std::optional<Reference> rejoin(const NodeDef& node) {
    std::optional<Reference> common;
    for (const TensorName& input : node.inputs) {
      const NodeDef* source = index_.find(input.node);
      if (source != nullptr && source->op.ends_with("NextIteration")) continue;
      const std::optional<Reference> reference = reference_in(input);
      if (!reference || (common && common->variable != reference->variable)) return std::nullopt;
      common = reference;
    }
    if (!common) return std::nullopt;
    const NodeDef handle{node.name, "Identity", {{added_[common->variable].name}}, {node.name}};
    return Reference{common->variable, common->bit, {add(handle, "handle").name}};
  }

  /// TensorFlow looks through a reference only when the consumer runs.
  void read_inputs(NodeDef& node) {
    const std::vector<TensorName> original = node.inputs;
    for (TensorName& input : node.inputs) {
      const std::optional<Reference> reference = memory_of(input);
      if (!reference) continue;
      const bool direct = reference_in(input).has_value();
      std::vector<std::string> waits = node.control_inputs;
      const bool follows_update = add_updating_inputs(node, original, input, reference->bit, waits);
      if (direct ? waits.empty() && reference->has_fresh_value : !follows_update) continue;
      // An alias's handle may be from outside the consumer's loop or branch.
      if (!direct) waits.push_back(gate_of(input));
      if (!reference->after.empty()) waits.push_back(reference->after);
      const NodeDef read{node.name, "ReadVariableOp", {reference->handle}, waits, node.device};
      input = {add(read, "input").name};
    }
  }

  /// Adds the other inputs that follow an update of the variable, and tells whether any of `waits`
  /// does. A Merge needs only one input, so it waits for no other.
  bool add_updating_inputs(const NodeDef& node, const std::vector<TensorName>& inputs,
                           const TensorName& own, size_t bit, std::vector<std::string>& waits) {
    const size_t position = index_.position(node.name);
    if (position == NodeIndex::none || !facts_[position].updated[bit]) return false;
    bool follows = false;
    for (const std::string& control : waits) follows = follows || updates(control, bit);
    for (const TensorName& input : inputs) {
      if (node.op == "Merge" || input.node == own.node || !updates(input.node, bit)) continue;
      waits.push_back(control_name(input.node));
      follows = true;
    }
    return follows;
  }

  /// Whether the node, which may be one that was added for another, follows an update.
  bool updates(const std::string& name, size_t bit) const {
    const bool original = index_.position(name) != NodeIndex::none;
    return facts_of(original ? name : name.substr(0, name.rfind('/'))).updated[bit];
  }

  std::vector<NodeDef>& nodes_;
  const std::set<std::string>& fed_;
  NodeIndex index_;
  std::vector<NodeFacts> facts_;
  std::vector<NodeDef> added_;
  std::map<std::string, size_t> bits_;
};

}  // namespace

void rewrite_references(std::vector<NodeDef>& nodes, const std::set<std::string>& fed) {
  bool has_references = false;
  for (NodeDef& node : nodes) {
    if (is_old_queue_op(node.op)) node.op += "V2";
    has_references = has_references || is_variable(node) || passes_reference_on(node.op);
  }
  if (!has_references) return;
  std::vector<NodeDef> added = Rewriter{nodes, fed}.run();
  std::move(added.begin(), added.end(), std::back_inserter(nodes));
}

}  // namespace actorflow
