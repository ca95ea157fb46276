// Deciding which nodes of a step travel together, and in what order.
#pragma once

#include "ops/node.hpp"

namespace actorflow {

struct ScheduledNode {
  const Node* node;
  /// For a node that writes or waits: the waiting nodes that it depends on.
  std::vector<const Node*> waits_followed;
  /// Whether it depends on an update of the step's commit.
  bool follows_commit;
};

/// Either one node that waits, or a run: nodes that can execute back to back.
struct ScheduledUnit {
  std::vector<ScheduledNode> nodes;
  bool waits = false;
  std::vector<uint32_t> successors;
};

struct SchedulingRules {
  /// Whether the edge is fed, so that its producer need not run.
  std::function<bool(Edge)> is_fed;
  /// Whether the node may take any time to answer: a queue op or an asynchronous kernel.
  std::function<bool(const Node&)> waits;
  /// Whether the node does nothing when it runs.
  std::function<bool(const Node&)> is_inert;
};

/// Cuts `nodes`, which are in id order, into units.
///
/// - Nodes share a run if they wait for the same things, so no node is held up by a wait that it
///   does not need, and a step that never waits is one run.
/// - Variables are read together, after as many of the waits as all their uses can bear. The step
///   then sees one version of them, and holds no snapshot while it waits for input.
/// - Reads come before writes where edges allow, so writes are in place.
/// - The commit's updates come after everything that does not depend on them.
std::vector<ScheduledUnit> schedule(const std::vector<const Node*>& nodes,
                                    const SchedulingRules& rules);

}  // namespace actorflow
