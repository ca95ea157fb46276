#pragma once

#include <set>

#include <actorflow/session.hpp>

#include "actors/session/change_tracker.hpp"
#include "actors/state/resources.hpp"
#include "storage/checkpoint_store.hpp"

namespace actorflow {

/// The variables, queues and inputs that a checkpoint has the state of.
std::set<std::string> resources_in(const Checkpoint& checkpoint);
/// Takes out all that it has of one of those.
Checkpoint take_resource(Checkpoint& checkpoint, const std::string& name);
/// Only its counters of random nodes.
Checkpoint random_counters_in(const Checkpoint& checkpoint);

/// Carries a session's state out of checkpoints and into them. Thread-safe.
class Persistence {
 public:
  /// Locks the folder and reads the checkpoint to begin from, if the options name any. Its parts
  /// are read from the same folder, unless `find_parts` sees to them. With `inherited`, it begins
  /// from that.
  explicit Persistence(const SessionOptions& options, const CheckpointDb::Complete& find_parts = {},
                       std::optional<Checkpoint> inherited = {});

  const std::optional<Checkpoint>& restored() const { return restored_; }
  /// Of the parts that belong to its folder.
  uint64_t run() const { return run_; }
  uint64_t seed() const { return seed_; }

  /// Throws unless the checkpoint fits `nodes`, which are the graph as the session opens.
  /// `in_parts` are the resources of the parts that it was not given.
  void require_same_model(const std::vector<const Node*>& nodes,
                          const std::set<std::string>& in_parts = {}) const;
  void restore_counters(Resources& resources);
  /// The stored value of a variable, if any. Each is given once.
  Tensor take_variable(const Node& node);
  std::optional<QueueContents> take_queue(const Node& node);
  Tensor take_bookmark(const Node& input);

  /// Adds stored state that another task has read from `source`.
  void offer(Checkpoint stored, const std::filesystem::path& source);
  /// Gives up all that is stored of one resource, for the task that is to hold it.
  Checkpoint release(const std::string& name);
  /// What was restored but has no node in the graph, so that saving loses nothing, and the seed.
  Checkpoint unclaimed();
  /// It includes `unclaimed`.
  Checkpoint snapshot(Resources& resources);

  /// The same, for a save: it has only the changed rows of tables, and holds up no update of rows.
  /// The cut before must have ended.
  CheckpointCut cut(Resources& resources, const ChainSize& chain_size);
  ChangeTracker& changes() { return *changes_; }

  /// Stores a checkpoint, on the writer's thread.
  using Write = std::function<void(CheckpointStore&, CheckpointCut)>;
  /// Calls `cut` once the save before has ended.
  void save(const std::function<CheckpointCut()>& cut, const SaveOptions& options, Write write);
  /// Of a session that has all its state here.
  void save(Resources& resources, const SaveOptions& options);
  void wait_for_save();
  /// Waits for the last save, reporting a failure as a warning, and frees the folder.
  void close();

 private:
  using Variables = std::vector<VariableEntry*>;
  /// Calls `take_tables` while nothing can change, with every variable already in the checkpoint.
  Checkpoint capture(Resources& resources,
                     const std::function<void(Checkpoint&, const Variables&)>& take_tables);
  void write_whole(CheckpointStore& store, const CheckpointCut& cut) const;
  void require_warm_start_fits(const std::vector<const Node*>& nodes) const;
  [[noreturn]] void reject_model(const std::string& reason) const;

  WarningHandler warn_;
  std::filesystem::path source_;
  uint64_t seed_;
  uint64_t run_ = 0;
  std::optional<Checkpoint> restored_;
  bool warm_starting_ = false;

  std::mutex unclaimed_mutex_;
  Checkpoint unclaimed_;

  std::shared_ptr<ChangeTracker> changes_ = std::make_shared<ChangeTracker>();

  std::mutex save_mutex_;
  std::optional<CheckpointStore> store_;
  std::future<void> last_save_;
  WorkerPool writer_{1};
};

}  // namespace actorflow
