// Deciding which parts of a step travel together, and in what order.
#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

/// A node, or a whole loop.
struct Work {
  Effect effect = Effect::none;
  /// Whether it may take any time to answer, as a queue op or an asynchronous kernel does.
  bool waits = false;
  /// Whether it does nothing when it runs.
  bool inert = false;
  /// Whether it is a read that nothing orders, and so sees the value from before the step.
  bool first_read = false;
  /// Whether it changes a list, which it must copy if anything is still to read it.
  bool changes_input = false;
  /// Whether another device waits for it, so that it runs as soon as it can.
  bool is_urgent = false;
  /// Whether it depends on the commit by way of another device.
  bool follows_commit = false;
  /// The earlier work that it depends on.
  std::vector<size_t> inputs{};
  std::vector<std::string_view> variables{};
};

struct ScheduledWork {
  size_t index;
  /// For work that writes or waits: the waits that it depends on.
  std::vector<size_t> waits_followed;
  /// Whether it depends on an update of the step's commit.
  bool follows_commit;
};

/// Either one wait, or a run: work that can execute back to back.
struct ScheduledUnit {
  std::vector<ScheduledWork> work;
  bool waits = false;
  std::vector<uint32_t> successors;
};

/// Cuts `work` into units.
///
/// - Nodes share a run if they wait for the same things, so no node is held up by a wait that it
///   does not need, and a step that never waits is one run.
/// - Variables are read together, after as many of the waits as all their uses can bear. The step
///   then sees one version of them, and holds no snapshot while it waits for input.
/// - Reads come before writes where edges allow, so writes are in place, to lists as to variables.
/// - A Send comes as soon as its tensor is there.
/// - The commit's updates come after everything that does not depend on them.
std::vector<ScheduledUnit> schedule(std::span<const Work> work);

}  // namespace actorflow
