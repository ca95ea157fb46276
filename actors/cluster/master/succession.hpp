// Carrying on after a task is lost or has joined. A session never changes its tasks: a new one
// takes over from it, so that nothing which an earlier one still sends can reach the new one's
// state.
#pragma once

#include "actors/cluster/master/roster.hpp"

namespace actorflow {

/// The live state that a session has left on its tasks.
struct Estate {
  uint64_t session = 0;
  /// The step, the seed, and whatever else the master holds.
  Checkpoint at_master{};
  /// The task that has each variable and queue.
  std::map<std::string, TaskName> holders{};
};

/// Transient variables that are to take the place of the model's own.
struct StandIn {
  TaskName task;
  /// What their names have before those of the model.
  std::string prefix;
};

struct Succession {
  /// The same for a session and all that take over from it.
  uint64_t lineage = unique_number();
  /// If there are none, it is every task of the spec, and the session waits for each.
  std::vector<TaskName> tasks{};
  /// Without it, the session restores the newest checkpoint.
  std::optional<Estate> estate{};
};

/// Has each task that is left keep its state, without that of inputs, and end the session.
Estate collect_estate(const Roster& roster, const std::optional<StandIn>& stand_in);
/// Fences earlier masters out, and has each task take up its share of the estate. Returns the task
/// that holds each resource. Throws `unavailable` if one no longer has it.
std::map<std::string, size_t> claim_tasks(const Roster& roster, const Succession& succession);
/// Of every input, by name, as tensors of `Bookmark`.
NamedTensors collect_bookmarks(const Roster& roster);

}  // namespace actorflow
