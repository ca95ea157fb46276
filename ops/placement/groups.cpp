#include "ops/placement/groups.hpp"

#include <numeric>

#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr size_t absent = NodePositions::absent;

bool is_variant(const ValueInfo& info) { return info.dtype == DType::variant; }

/// Whether the node must be with the variables, queues and mutexes that its inputs name.
bool follows_resources(const Node& node) {
  const auto is_handle = [](Edge input) { return input.info().resource != nullptr; };
  if (!only_routes(node)) return std::ranges::any_of(node.inputs, is_handle);
  const bool has_many_ports = node.def.op == "IdentityN" || node.def.op == "CallResults";
  return !node.inputs.empty() && is_handle(node.inputs[0]) &&
         (!has_many_ports || node.inputs.size() == 1);
}

/// Null unless the node is an optimizer's slot.
const std::string* owner_of_slot(const Node& node) {
  return node.def.attrs.find<std::string>(attr::slot_of);
}

/// The innermost loop that the node is in or enters.
const Frame* loop_of(const Node& node) {
  return node.def.op == "Enter" ? node.output_frame : node.frame;
}

const Frame* outermost(const Frame* frame) {
  while (frame != nullptr && frame->parent != nullptr) frame = frame->parent;
  return frame;
}

}  // namespace

PlacementGroups::PlacementGroups(const NodePositions& nodes, const PlacerOptions& options,
                                 DeviceConstraints& constraints)
    : nodes_{nodes},
      options_{options},
      constraints_{constraints},
      parents_(nodes.size()),
      groups_(nodes.size()) {
  std::iota(parents_.begin(), parents_.end(), 0);
  name_nodes();
  find_initial_values();
  // From what must hold to what is only wished for.
  for (size_t node = 0; node < nodes.size(); ++node) constrain(node);
  for (size_t node = 0; node < nodes.size(); ++node) join_resources(node);
  for (size_t node = 0; node < nodes.size(); ++node) join_variants(node);
  join_irregular_loops();
  for (size_t node = 0; node < nodes.size(); ++node) join_colocated(node);
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (assigned_by_[node] != absent) try_join(assigned_by_[node], node, false);
  }
  join_loops();
}

size_t PlacementGroups::group_of(size_t node) {
  while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
  return node;
}

bool PlacementGroups::is_in_split_loop(const Node& node) const {
  return split_loops_.contains(outermost(loop_of(node)));
}

void PlacementGroups::name_nodes() {
  by_name_.reserve(nodes_.size());
  for (size_t position = 0; position < nodes_.size(); ++position) {
    const Node& node = nodes_[position];
    by_name_.emplace(node.def.name, position);
    if (node.effect() == Effect::declares) {
      by_resource_.emplace(node.outputs[0].resource->name, position);
    }
  }
}

/// An initial value is built before its variable has a device, so what it asks for is no guide.
void PlacementGroups::find_initial_values() {
  std::vector<bool> is_generated(nodes_.size());
  const auto generated = [&](Edge input) {
    return nodes_.of(input.node) != absent && is_generated[nodes_.of(input.node)];
  };
  for (size_t position = 0; position < nodes_.size(); ++position) {
    const Node& node = nodes_[position];
    is_generated[position] = (node.effect() == Effect::none || node.effect() == Effect::random) &&
                             node.def.op != "Placeholder" && !node.may_be_dead &&
                             std::ranges::none_of(node.outputs, is_variant) &&
                             std::ranges::all_of(node.inputs, generated);
  }
  assigned_by_.assign(nodes_.size(), absent);
  std::vector<bool> has_other_use(nodes_.size());
  for (size_t position = nodes_.size(); position-- > 0;) {
    const Node& node = nodes_[position];
    if (has_other_use[position]) assigned_by_[position] = absent;
    const size_t assigner = node.def.op == "AssignVariableOp" ? position : assigned_by_[position];
    for (const Edge input : node.inputs) {
      if (!generated(input)) continue;
      const size_t source = nodes_.of(input.node);
      if (assigned_by_[source] == absent) assigned_by_[source] = assigner;
      if (assigner == absent || assigned_by_[source] != assigner) has_other_use[source] = true;
    }
  }
}

std::optional<size_t> PlacementGroups::settled_device(std::string_view name) const {
  if (options_.settled == nullptr) return std::nullopt;
  const auto found = options_.settled->find(std::string{name});
  return found == options_.settled->end() ? std::nullopt : std::optional{found->second};
}

void PlacementGroups::constrain(size_t position) {
  const Node& node = nodes_[position];
  Group& group = groups_[position];
  group.speaker = &node;
  group.holds_state = node.effect() == Effect::declares;
  group.settled = settled_device(node.def.name);
  const std::string* owner = owner_of_slot(node);
  if (owner != nullptr && !group.settled) group.settled = settled_device(*owner);
  if (group.settled) return;
  const bool follows = follows_resources(node) || assigned_by_[position] != absent ||
                       (owner != nullptr && by_resource_.contains(*owner));
  group.constraint = constraints_.of(node, !follows);
}

void PlacementGroups::join_resources(size_t position) {
  const Node& node = nodes_[position];
  const auto join = [&](std::string_view resource) {
    const size_t first = by_resource_.emplace(resource, position).first->second;
    if (!try_join(first, position, options_.soft)) {
      report_conflict(first, position, fmt::format("{} needs them together", node.label()));
    }
  };
  if (node.effect() == Effect::declares) join(node.outputs[0].resource->name);
  if (const std::string* owner = owner_of_slot(node)) join(*owner);
  if (!follows_resources(node)) return;
  for (const Edge input : node.inputs) {
    if (input.info().resource) join(input.info().resource->name);
  }
}

void PlacementGroups::join_variants(size_t position) {
  const Node& node = nodes_[position];
  for (const Edge input : node.inputs) {
    const size_t source = nodes_.of(input.node);
    if (is_variant(input.info()) && source != absent) force_join(source, position);
  }
  const size_t next = nodes_.of(node.back_edge);
  if (next != absent && is_variant(node.outputs[0])) force_join(position, next);
}

/// Only a loop's one condition can tell other devices whether it goes on.
void PlacementGroups::join_irregular_loops() {
  std::unordered_map<const Frame*, int> conditions;
  for (size_t position = 0; position < nodes_.size(); ++position) {
    if (nodes_[position].def.op == "LoopCond") ++conditions[nodes_[position].frame];
  }
  std::unordered_map<const Frame*, size_t> firsts;
  for (size_t position = 0; position < nodes_.size(); ++position) {
    for (const Frame* loop = loop_of(nodes_[position]); loop != nullptr; loop = loop->parent) {
      if (conditions[loop] == 1) continue;
      force_join(firsts.emplace(loop, position).first->second, position);
    }
  }
}

void PlacementGroups::join_colocated(size_t position) {
  const Node& node = nodes_[position];
  const auto* entries = node.def.attrs.find<std::vector<std::string>>(attr::colocation);
  if (entries == nullptr || follows_resources(node) || assigned_by_[position] != absent) return;
  for (std::string_view name : *entries) {
    if (!name.starts_with(attr::colocation_prefix)) continue;
    name.remove_prefix(attr::colocation_prefix.size());
    // If the named node was pruned, its variable stands for it, or else the first that names it.
    const auto resource = by_resource_.find(name);
    const size_t stand_in = resource != by_resource_.end() ? resource->second : position;
    const size_t other = by_name_.emplace(name, stand_in).first->second;
    Group& group = groups_[group_of(other)];
    if (!group.settled && !group.is_forced) {
      group.settled = settled_device(name);
      group.holds_state = group.holds_state || group.settled;
    }
    if (try_join(other, position, options_.soft)) continue;
    // TensorFlow gives a node the device that its group asked for, and not that of a variable.
    if (follows_resources(nodes_[other]) && give_way(position, other)) continue;
    if ((*this)[other].is_forced || (*this)[position].is_forced) continue;
    // Earlier steps may each have settled a random node of the group.
    if ((*this)[other].settled && (give_way(position, other) || give_way(other, position)))
      continue;
    report_conflict(other, position,
                    fmt::format("{} is colocated with \"{}\"", node.label(), name));
  }
}

/// Every edge that leaves a device in a loop is paid for in each iteration, so a loop stays whole,
/// apart from what is held elsewhere, unless its members ask for different devices.
void PlacementGroups::join_loops() {
  std::vector<std::vector<size_t>> loops;
  std::unordered_map<const Frame*, size_t> numbers;
  for (size_t position = 0; position < nodes_.size(); ++position) {
    const Frame* loop = outermost(loop_of(nodes_[position]));
    if (loop == nullptr || (*this)[position].holds_state) continue;
    const size_t number = numbers.emplace(loop, loops.size()).first->second;
    if (number == loops.size()) loops.emplace_back();
    loops[number].push_back(position);
  }
  for (const std::vector<size_t>& members : loops) {
    if (const auto common = common_constraint(members)) {
      for (const size_t member : members) unite(members[0], member, *common);
    } else {
      split_loops_.insert(outermost(loop_of(nodes_[members[0]])));
    }
  }
}

std::optional<DeviceConstraints::Id> PlacementGroups::common_constraint(
    const std::vector<size_t>& members) {
  DeviceConstraints::Id common = DeviceConstraints::none;
  bool any_is_free = false;
  for (const size_t member : members) {
    const Group& group = (*this)[member];
    const auto own = group.settled ? constraints_.exactly(*group.settled) : group.constraint;
    const auto both = constraints_.both(common, own, false);
    if (!both) return std::nullopt;
    common = *both;
    any_is_free = any_is_free || !constraints_.name(own).job;
  }
  // One node that asks for a server does not draw the others there.
  if (any_is_free && constraints_.name(common).job == "ps") return std::nullopt;
  return common;
}

bool PlacementGroups::try_join(size_t a, size_t b, bool soft) {
  const Group& first = (*this)[a];
  const Group& second = (*this)[b];
  if (first.settled && second.settled && first.settled != second.settled) return false;
  const auto both = first.settled || second.settled
                        ? DeviceConstraints::none
                        : constraints_.both(first.constraint, second.constraint, soft);
  if (both) unite(a, b, *both);
  return both.has_value();
}

bool PlacementGroups::give_way(size_t loser, size_t winner) {
  if ((*this)[loser].holds_state) return false;
  const DeviceConstraints::Id kernels = constraints_.kernels_of((*this)[loser].constraint);
  const auto both = constraints_.both((*this)[winner].constraint, kernels, false);
  if (both) unite(winner, loser, *both);
  return both.has_value();
}

void PlacementGroups::force_join(size_t a, size_t b) {
  if (try_join(a, b, false) || give_way(b, a) || give_way(a, b) || try_join(a, b, options_.soft)) {
    groups_[group_of(a)].is_forced = true;
    return;
  }
  report_conflict(a, b,
                  fmt::format("{} shares a list, or a loop that has no single condition, with both",
                              nodes_[b].label()));
}

void PlacementGroups::unite(size_t a, size_t b, DeviceConstraints::Id constraint) {
  a = group_of(a);
  b = group_of(b);
  if (a == b) return;
  const Group& first = groups_[a];
  const Group& second = groups_[b];
  const bool first_speaks =
      first.settled ||
      (!second.settled && constraints_.name(first.constraint) == constraints_.name(constraint));
  const Group whole{constraint,
                    first.settled ? first.settled : second.settled,
                    first.holds_state || second.holds_state,
                    first.is_forced || second.is_forced,
                    first_speaks ? first.speaker : second.speaker,
                    first.size + second.size};
  groups_[std::min(a, b)] = whole;
  parents_[std::max(a, b)] = std::min(a, b);
}

void PlacementGroups::report_conflict(size_t a, size_t b, std::string_view reason) {
  if (options_.lenient) return;
  const auto describe = [&](const Group& group) {
    const DeviceName& name =
        group.settled ? options_.devices.at(*group.settled) : constraints_.name(group.constraint);
    return fmt::format("{} (on {})", group.speaker->label(),
                       name == DeviceName{} ? "any device with its kernel" : name.to_string());
  };
  fail(ErrorCode::invalid_argument, "no device suits both {} and {}, but {}. {}",
       describe((*this)[a]), describe((*this)[b]), reason, constraints_.list_devices());
}

}  // namespace actorflow
