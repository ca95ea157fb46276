// Linking nodes into a graph.
#include "ops/graph_state.hpp"

#include "ops/building/dependency_order.hpp"
#include "ops/building/inference.hpp"
#include "ops/building/stand_ins.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_known_ops(std::span<const NodeDef> defs) {
  std::map<std::string_view, std::string_view> first_users;
  for (const NodeDef& def : defs) {
    if (find_op(def.op) == nullptr) first_users.emplace(def.op, def.name);
  }
  if (first_users.empty()) return;
  std::vector<std::string> list;
  list.reserve(first_users.size());
  for (const auto& [op, node] : first_users) list.push_back(fmt::format("{} (\"{}\")", op, node));
  fail(ErrorCode::not_found, "no such op is registered: {}", fmt::join(list, ", "));
}

bool follows_dead(const Node& node) {
  if (node.def.op == "ControlTrigger") return false;
  // What enters a loop for its first iteration is dead in the others.
  const bool first_only = node.def.op == "Enter" && !is_constant_enter(node);
  return first_only || node.def.op == "Exit" ||
         std::ranges::any_of(node.inputs, &Node::gives_dead, &Edge::node) ||
         std::ranges::any_of(node.control_inputs, &Node::may_be_dead);
}

}  // namespace

/// Nodes that are checked, but not yet in the graph.
class detail::GraphState::Batch {
 public:
  Batch(GraphState& graph, std::vector<NodeDef> defs, const ImportOptions* import) : graph_{graph} {
    if (import != nullptr) stand_ins_.emplace(defs, *import);
    mark_back_edges(defs);
    const size_t first_id = graph.size();
    for (const size_t index : dependency_order(defs)) {
      auto node = std::make_unique<Node>();
      node->id = first_id + nodes_.size();
      node->def = std::move(defs[index]);
      try {
        check(*node);
      } catch (const Error& error) {
        throw error.at(node->label());
      }
      by_name_.emplace(node->def.name, node.get());
      nodes_.push_back(std::move(node));
    }
  }

  const Node* publish() && {
    for (const auto& [merge, next] : back_edges_) merge->back_edge = next;
    graph_.open_merges_.merge(open_merges_);
    for (const auto& closed : back_edges_) graph_.open_merges_.erase(closed.second->def.name);
    const std::lock_guard lock{graph_.mutex_};
    graph_.by_name_.merge(by_name_);
    std::ranges::move(nodes_, std::back_inserter(graph_.nodes_));
    return graph_.nodes_.empty() ? nullptr : graph_.nodes_.back().get();
  }

 private:
  const Node* find(std::string_view name) const {
    const auto found = by_name_.find(name);
    return found != by_name_.end() ? found->second : graph_.find(name);
  }

  const Node* existing(const std::string& name) const {
    const Node* found = find(name);
    if (found == nullptr) fail(ErrorCode::not_found, "its input \"{}\" does not exist", name);
    return found;
  }

  void check(Node& node) {
    const NodeDef& def = node.def;
    require(!def.name.empty() && def.name.find_first_of({":\0", 2}) == std::string::npos,
            "a node's name cannot be empty or hold a colon");
    if (find(def.name) != nullptr) fail(ErrorCode::already_exists, "another node has this name");
    if (!def.device.empty()) DeviceName::parse(def.device);
    node.op = find_op(def.op);
    link(node);
    graph_.frames_.place(node);
    if (stand_ins_) {
      stand_ins_->infer_or_replace(node);
    } else {
      infer(node);
    }
    node.may_be_dead = follows_dead(node);
    if (node.merges_loop) open_loop(node);
    close_loops(node, open_merges_);
    close_loops(node, graph_.open_merges_);
  }

  void link(Node& node) const {
    node.merges_loop = has_back_edge(node.def);
    for (const TensorName& input : forward_inputs(node.def)) {
      const Node* source = existing(input.node);
      require(input.port >= 0 && input.port < std::ssize(source->outputs), "{} has no output {}",
              source->label(), input.port);
      node.inputs.push_back({source, input.port});
    }
    for (const std::string& name : node.def.control_inputs) {
      node.control_inputs.push_back(existing(name));
    }
    const auto is_next = [](const Node* source) { return source->def.op == "NextIteration"; };
    require(std::ranges::none_of(node.inputs, is_next, &Edge::node) &&
                std::ranges::none_of(node.control_inputs, is_next),
            "only a loop's Merge can follow a NextIteration");
  }

  void open_loop(const Node& merge) {
    const std::string& name = merge.def.inputs[1].node;
    if (const Node* next = find(name)) return close_loop(merge, *next);
    open_merges_.emplace(name, &merge);
  }

  void close_loops(const Node& next, const decltype(GraphState::open_merges_)& merges) {
    const auto [first, last] = merges.equal_range(next.def.name);
    for (auto entry = first; entry != last; ++entry) close_loop(*entry->second, next);
  }

  /// In an imported graph, the types are left for the step to check.
  void close_loop(const Node& merge, const Node& next) {
    require(next.def.op == "NextIteration" && next.frame == merge.frame,
            "the back edge of {} must be a NextIteration of its loop", merge.label());
    const ValueInfo& first = merge.outputs[0];
    const ValueInfo& later = next.outputs[0];
    require(
        stand_ins_ || (first.dtype == later.dtype && first.shape.is_compatible_with(later.shape)),
        "the loop's value is {} {}, but its body gives {} {}. LoopOptions::shapes lets a shape "
        "change",
        first.dtype, first.shape, later.dtype, later.shape);
    require(!first.resource || !later.resource || first.resource->name == later.resource->name,
            "a loop cannot change which variable or queue a handle names");
    back_edges_.emplace_back(&merge, &next);
  }

  GraphState& graph_;
  std::optional<StandIns> stand_ins_;
  std::vector<std::unique_ptr<const Node>> nodes_;
  decltype(GraphState::by_name_) by_name_;
  decltype(GraphState::open_merges_) open_merges_;
  std::vector<std::pair<const Node*, const Node*>> back_edges_;
};

const Node* detail::GraphState::add(std::vector<NodeDef> defs, const ImportOptions* import) {
  defs = expand_calls(std::move(defs), functions, import != nullptr);
  if (import == nullptr) require_known_ops(defs);
  return Batch{*this, std::move(defs), import}.publish();
}

size_t detail::GraphState::size() const {
  const std::lock_guard lock{mutex_};
  return nodes_.size();
}

const Node* detail::GraphState::find(std::string_view name) const {
  const std::lock_guard lock{mutex_};
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

void detail::GraphState::set_dataset(const std::string& input,
                                     std::shared_ptr<const DatasetStage> dataset) {
  const std::lock_guard lock{mutex_};
  datasets_[input] = std::move(dataset);
}

std::shared_ptr<const detail::DatasetStage> detail::GraphState::dataset(
    const std::string& input) const {
  const std::lock_guard lock{mutex_};
  const auto found = datasets_.find(input);
  return found == datasets_.end() ? nullptr : found->second;
}

std::vector<const Node*> detail::GraphState::nodes(size_t first) const {
  const std::lock_guard lock{mutex_};
  std::vector<const Node*> list;
  for (size_t id = first; id < nodes_.size(); ++id) list.push_back(nodes_[id].get());
  return list;
}

const Node* detail::GraphState::initializer_of(const Node& variable) const {
  const Node* node = find(variable.def.name + "/initializer");
  const bool assigns_it =
      node != nullptr && node->def.op == "AssignVariableOp" && node->inputs[0].node == &variable;
  return assigns_it ? node : nullptr;
}

std::string detail::GraphState::claim_name(std::string_view name) {
  const std::string base = scopes.back().prefix + std::string{name};
  std::string candidate = base;
  while (name_uses_.contains(candidate) || find(candidate) != nullptr) {
    candidate = fmt::format("{}_{}", base, ++name_uses_[base]);
  }
  name_uses_.emplace(candidate, 0);
  return candidate;
}

const Scopes& current_scopes(const Graph& graph) { return GraphAccess::state(graph).scopes.back(); }

Graph::Scope enter_scopes(const Graph& graph, Scopes scopes) {
  GraphAccess::state(graph).scopes.push_back(std::move(scopes));
  return GraphAccess::closer(graph);
}

}  // namespace actorflow
