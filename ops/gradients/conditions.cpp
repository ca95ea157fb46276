#include "ops/gradients/conditions.hpp"

#include <set>

namespace actorflow {
namespace {

using Id = Conditions::Id;

size_t depth_of(Id condition) { return condition == nullptr ? 0 : condition->depth; }

}  // namespace

Conditions::Conditions(std::span<const Node* const> nodes) {
  for (const Node* node : nodes) {
    Id condition = nullptr;
    if (node->def.op == "Merge" && !node->merges_loop) {
      condition = of_merge(*node);
    } else if (node->op->traits.takes_dead) {
      if (!node->inputs.empty()) condition = of(node->inputs[0]);
    } else {
      for (const Edge input : node->inputs) condition = both(condition, of(input));
      for (const Node* control : node->control_inputs) condition = both(condition, of(*control));
    }
    nodes_.emplace(node, condition);
  }
}

Id Conditions::add(Condition condition) {
  condition.depth = depth_of(condition.parent) + 1;
  return &conditions_.emplace_back(condition);
}

Id Conditions::of(Edge edge) {
  const Node& node = *edge.node;
  const Id parent = of(node);
  if (!node.op->traits.gives_dead || node.op->traits.takes_dead) return parent;
  const bool is_switch = node.def.op == "Switch" || node.def.op == "SwitchN";
  Edge choice = is_switch ? node.inputs[1] : edge;
  while (choice.node->def.op == "Identity") choice = choice.node->inputs[0];
  if (choice.node->def.op == "LoopCond") return parent;
  Id& known = branches_[{parent, choice, edge.port}];
  if (known == nullptr)
    known = add({parent, 0, choice, edge.port, is_switch ? node.outputs.size() : 0});
  return known;
}

Id Conditions::both(Id a, Id b) {
  if (depth_of(a) < depth_of(b)) std::swap(a, b);
  if (b == nullptr) return a;
  Id outer = a;
  while (depth_of(outer) > depth_of(b)) outer = outer->parent;
  return outer == b ? a : add({a});
}

/// If its inputs are all the branches of one choice, it is live whenever that is made.
Id Conditions::of_merge(const Node& merge) {
  const Id first = of(merge.inputs[0]);
  std::set<int> seen;
  for (const Edge input : merge.inputs) {
    const Id other = of(input);
    if (first == nullptr || other == nullptr || other->branches == 0 ||
        other->parent != first->parent || other->choice != first->choice) {
      return add({});
    }
    seen.insert(other->branch);
  }
  return seen.size() == first->branches ? first->parent : add({});
}

}  // namespace actorflow
