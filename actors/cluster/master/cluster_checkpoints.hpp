#pragma once

#include "actors/cluster/master/step_board.hpp"
#include "actors/cluster/master/succession.hpp"
#include "actors/session/persistence.hpp"

namespace actorflow {

/// A master's side of checkpoints. Tasks read and write their own parts, and stored state passes
/// through the master only if it must change tasks. Its session calls one member at a time, but for
/// `persistence`.
class ClusterCheckpoints {
 public:
  /// Has the tasks read the newest whole checkpoint, or take up the estate, and begin the session.
  ClusterCheckpoints(const Roster& roster, const SessionOptions& options,
                     const Succession& succession);

  Persistence& persistence() { return persistence_; }
  const Persistence& persistence() const { return persistence_; }
  void require_same_model(const std::vector<const Node*>& nodes) const;
  /// What is stored of these declarations, and is not yet on the task that is to hold them.
  Checkpoint bring(const std::vector<const Node*>& declarations, size_t task);

  Checkpoint snapshot(StepBoard& steps);
  void save(StepBoard& steps, const SaveOptions& options);

 private:
  /// What was found of the checkpoint that is restored.
  struct Found {
    uint64_t save = 0;
    /// The task that has read each resource.
    std::map<std::string, size_t> holders{};
    Checkpoint random_counters{};
  };

  void find_parts(const Checkpoint& checkpoint);
  void note_part(size_t task, WireMessage answer);
  void search_for(const PartEntry& part, std::optional<Error> failure, std::optional<size_t> asked);
  /// Asks each task while no training step is in flight. Returns the step, with the rest of the
  /// state.
  Checkpoint cut(StepBoard& steps, const std::function<Roster::Messages()>& requests,
                 Roster::Messages& answers);
  void write(CheckpointStore& store, Checkpoint checkpoint, PartId id,
             const std::vector<size_t>& writers) const;

  const Roster& roster_;
  WarningHandler warn_;
  Found found_;
  Persistence persistence_;
};

}  // namespace actorflow
