// Checking nodes and linking them into a graph.
#include <unordered_set>

#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using NodeFinder = std::function<const Node*(std::string_view)>;

std::string label_of(const NodeDef& def) { return fmt::format("{} \"{}\"", def.op, def.name); }

const std::string& dependency(const NodeDef& def, size_t index) {
  return index < def.inputs.size() ? def.inputs[index].node
                                   : def.control_inputs[index - def.inputs.size()];
}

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

struct Visit {
  size_t def;
  size_t next_dependency = 0;
};

[[noreturn]] void reject_cycle(std::span<const NodeDef> defs, const std::vector<Visit>& path,
                               size_t closing) {
  constexpr size_t shown = 8;
  std::vector<std::string_view> names{defs[closing].name};
  for (auto visit = path.rbegin(); visit->def != closing; ++visit) {
    if (names.size() <= shown) names.emplace_back(defs[visit->def].name);
  }
  if (names.size() > shown) names.back() = "...";
  fail(ErrorCode::invalid_argument, "{}: the graph has a cycle: {} -> {}", label_of(defs[closing]),
       fmt::join(names, " -> "), defs[closing].name);
}

/// Inputs first, and otherwise as given. It does not recurse, since graphs can be very deep.
std::vector<const NodeDef*> in_dependency_order(std::span<const NodeDef> defs) {
  std::unordered_map<std::string_view, size_t> index_of;
  for (size_t i = 0; i < defs.size(); ++i) index_of.emplace(defs[i].name, i);

  enum class Mark { fresh, on_path, done };
  std::vector<Mark> marks(defs.size(), Mark::fresh);
  std::vector<const NodeDef*> order;
  std::vector<Visit> path;
  const auto enter = [&](size_t def) {
    if (marks[def] == Mark::on_path) reject_cycle(defs, path, def);
    if (marks[def] == Mark::done) return;
    marks[def] = Mark::on_path;
    path.push_back({def});
  };
  for (size_t root = 0; root < defs.size(); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      const NodeDef& def = defs[visit.def];
      if (visit.next_dependency == def.inputs.size() + def.control_inputs.size()) {
        marks[visit.def] = Mark::done;
        order.push_back(&def);
        path.pop_back();
      } else if (const auto found = index_of.find(dependency(def, visit.next_dependency++));
                 found != index_of.end()) {
        enter(found->second);
      }
    }
  }
  return order;
}

void link(Node& node, const NodeFinder& find) {
  const auto existing = [&](const std::string& name) {
    const Node* found = find(name);
    if (found == nullptr) fail(ErrorCode::not_found, "its input \"{}\" does not exist", name);
    return found;
  };
  for (const TensorName& input : node.def.inputs) {
    const Node* source = existing(input.node);
    require(input.port >= 0 && input.port < std::ssize(source->outputs), "{} has no output {}",
            source->label(), input.port);
    node.inputs.push_back({source, input.port});
  }
  for (const std::string& name : node.def.control_inputs) {
    node.control_inputs.push_back(existing(name));
  }
}

void infer(Node& node) {
  const Arity arity = node.op->inputs;
  require(arity.least <= node.inputs.size() && node.inputs.size() <= arity.most,
          "it takes {}{} inputs, not {}", arity.least == arity.most ? "" : "at least ", arity.least,
          node.inputs.size());
  std::vector<ValueInfo> inputs;
  inputs.reserve(node.inputs.size());
  for (const Edge input : node.inputs) inputs.push_back(input.info());
  ShapeContext context{node.def, inputs};
  node.op->shape_rule(context);
  node.outputs = context.take_outputs();

  const bool passes_resources = node.def.op == "Identity" || node.effect() != Effect::none;
  for (const ValueInfo& input : inputs) {
    require(input.dtype != DType::resource || passes_resources,
            "it takes tensors, not a variable's or a queue's handle");
  }
  for (const ValueInfo& output : node.outputs) {
    require(output.dtype != DType::resource || output.resource, "it cannot produce a resource");
    output.shape.element_count();
  }
}

std::unique_ptr<Node> make_node(const NodeDef& def, size_t id, const NodeFinder& find) {
  auto node = std::make_unique<Node>(Node{id, def, find_op(def.op)});
  try {
    require(!def.name.empty() && def.name.find_first_of({":\0", 2}) == std::string::npos,
            "a node's name cannot be empty or hold a colon");
    if (find(def.name) != nullptr) fail(ErrorCode::already_exists, "another node has this name");
    DeviceName::parse(def.device);
    link(*node, find);
    infer(*node);
  } catch (const Error& error) {
    throw error.at(label_of(def));
  }
  return node;
}

}  // namespace

Effect Node::effect() const {
  const bool staged = op->effect == Effect::writes && def.attrs.get_or(attr::commit, false);
  return staged ? Effect::commits : op->effect;
}

bool Node::declares(ResourceInfo::Kind kind) const {
  return op->effect == Effect::declares && outputs[0].resource->kind == kind;
}

std::string Node::label() const { return label_of(def); }

const Node* detail::GraphState::add(std::span<const NodeDef> defs) {
  require_known_ops(defs);
  std::vector<std::unique_ptr<const Node>> staged;
  std::unordered_map<std::string_view, const Node*> staged_by_name;
  const NodeFinder find_either = [&](std::string_view name) {
    const auto found = staged_by_name.find(name);
    return found != staged_by_name.end() ? found->second : find(name);
  };
  const size_t first_id = size();
  for (const NodeDef* def : in_dependency_order(defs)) {
    staged.push_back(make_node(*def, first_id + staged.size(), find_either));
    staged_by_name.emplace(staged.back()->def.name, staged.back().get());
  }
  const std::lock_guard lock{mutex_};
  by_name_.merge(staged_by_name);
  std::move(staged.begin(), staged.end(), std::back_inserter(nodes_));
  return nodes_.empty() ? nullptr : nodes_.back().get();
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

std::vector<const Node*> detail::GraphState::nodes(size_t first) const {
  const std::lock_guard lock{mutex_};
  std::vector<const Node*> list;
  for (size_t id = first; id < nodes_.size(); ++id) list.push_back(nodes_[id].get());
  return list;
}

const Node* detail::GraphState::initializer_of(const Node& variable) const {
  return find(variable.def.name + "/initializer");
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

std::vector<const Node*> ancestry(std::vector<const Node*> roots,
                                  const std::function<bool(Edge)>& is_cut) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> found;
  while (!roots.empty()) {
    const Node* node = roots.back();
    roots.pop_back();
    if (!seen.insert(node).second) continue;
    found.push_back(node);
    for (const Edge input : node->inputs) {
      if (!is_cut || !is_cut(input)) roots.push_back(input.node);
    }
    for (const Node* control : node->control_inputs) {
      const bool replaced = is_cut && control->outputs.size() == 1 && is_cut({control, 0});
      if (!replaced) roots.push_back(control);
    }
  }
  std::sort(found.begin(), found.end(), [](const Node* a, const Node* b) { return a->id < b->id; });
  return found;
}

}  // namespace actorflow
