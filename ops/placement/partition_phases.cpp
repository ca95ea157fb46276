#include "ops/placement/partition_phases.hpp"

#include "ops/frame_layout.hpp"

namespace actorflow {
namespace {

bool acts_at_once(const Node& node) {
  if (node.effect() == Effect::queue) return !node.def.op.starts_with("QueueDequeue");
  return node.effect() == Effect::writes || node.effect() == Effect::commits;
}

}  // namespace

CommitPhases::CommitPhases(std::span<const Node* const> nodes) {
  const FrameLayout layout{nodes};
  const auto any_late = [&](const std::vector<Edge>& edges) {
    return std::ranges::any_of(edges, [&](Edge edge) { return is_late(*edge.node); });
  };
  for (const FrameLayout::Member member : layout[nullptr].members) {
    if (member.loop != nullptr) {
      if (any_late(layout[member.loop].captures)) late_loops_.insert(member.loop);
    } else if (commits(*member.node) || any_late(dependencies(*member.node))) {
      late_nodes_.insert(member.node);
    }
  }
  std::vector<const Node*> effects;
  for (const Node* node : nodes) {
    if (acts_at_once(*node) && !is_late(*node)) effects.push_back(node);
  }
  for (const Node* node : ancestry(effects)) before_effects_.insert(node);
}

bool CommitPhases::is_late(const Node& node) const {
  return node.frame == nullptr ? late_nodes_.contains(&node) : is_late(node.frame);
}

bool CommitPhases::is_late(const Frame* loop) const {
  while (loop->parent != nullptr) loop = loop->parent;
  return late_loops_.contains(loop);
}

}  // namespace actorflow
