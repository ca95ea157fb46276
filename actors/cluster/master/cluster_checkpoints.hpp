#pragma once

#include "actors/cluster/master/cluster_copies.hpp"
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
    /// The task that has read each resource.
    std::map<std::string, size_t> holders{};
    Checkpoint random_counters{};
    /// The tasks that have their own part on their own disk.
    std::vector<size_t> owners{};
    PartId id{};
  };

  void find_parts(const Checkpoint& checkpoint);
  void note_part(size_t task, WireMessage answer);
  void recover_part(size_t owner, const PartEntry& part, const Error& failure);
  void search_for(const PartEntry& part, std::optional<Error> failure);
  void renew_copies();
  void warn(const std::string& text) const;
  /// Asks each task while no training step is in flight. Returns the step, with the rest of the
  /// state.
  Checkpoint cut(StepBoard& steps, const std::function<Roster::Messages()>& requests,
                 Roster::Messages& answers);
  void write(CheckpointStore& store, CheckpointCut checkpoint, PartId id,
             const std::vector<size_t>& writers);
  /// Unless the session's checkpoints are all copied, it spares what the older copies need. Returns
  /// what went wrong.
  std::vector<Error> drop_unused_parts(CheckpointStore& store, uint64_t run, bool is_copied);

  const Roster& roster_;
  WarningHandler warn_;
  Found found_;
  /// The saves that the copy of the session's checkpoints lists. For the writer's thread.
  std::optional<std::vector<uint64_t>> copied_saves_;
  ClusterCopies copies_;
  Persistence persistence_;
};

}  // namespace actorflow
