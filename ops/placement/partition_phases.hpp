#pragma once

#include <unordered_set>

#include "ops/node.hpp"

namespace actorflow {

/// Where the nodes of a step stand to its commit. A loop stands to it as a whole.
class CommitPhases {
 public:
  /// `nodes` are an `ancestry`.
  explicit CommitPhases(std::span<const Node* const> nodes);

  /// Inside a loop, an update takes effect at once.
  static bool commits(const Node& node) {
    return node.effect() == Effect::commits && node.frame == nullptr;
  }
  /// Whether it is an update, or depends on one.
  bool is_late(const Node& node) const;
  bool is_late(const Frame* loop) const;
  /// Whether a lasting change before the commit depends on it.
  bool has_early_effect(const Node& node) const { return before_effects_.contains(&node); }

 private:
  std::unordered_set<const Node*> late_nodes_;
  std::unordered_set<const Frame*> late_loops_;
  std::unordered_set<const Node*> before_effects_;
};

}  // namespace actorflow
