#pragma once

#include <actorflow/session.hpp>

#include "actors/state/resources.hpp"
#include "storage/checkpoint_store.hpp"

namespace actorflow {

/// Carries a session's state out of checkpoints and into them. Thread-safe.
class Persistence {
 public:
  /// Locks the folder and reads the checkpoint to begin from, if the options name any.
  explicit Persistence(const SessionOptions& options);

  const std::optional<Checkpoint>& restored() const { return restored_; }
  uint64_t seed() const { return seed_; }

  /// Throws unless the checkpoint fits `nodes`, which are the graph as the session opens.
  void require_same_model(const std::vector<const Node*>& nodes) const;
  void restore_counters(Resources& resources);
  /// The stored value of a variable, if any. Each is given once.
  Tensor take_variable(const Node& node);
  std::optional<QueueContents> take_queue(const Node& node);
  Tensor take_bookmark(const Node& input);

  /// It includes what was restored but has no node in the graph, so that saving loses nothing.
  Checkpoint snapshot(Resources& resources);
  void save(Resources& resources, const SaveOptions& options);
  void wait_for_save();
  /// Waits for the last save, reporting a failure as a warning, and frees the folder.
  void close();

 private:
  void require_warm_start_fits(const std::vector<const Node*>& nodes) const;
  [[noreturn]] void reject_model(const std::string& reason) const;

  WarningHandler warn_;
  std::filesystem::path source_;
  uint64_t seed_;
  std::optional<Checkpoint> restored_;
  bool warm_starting_ = false;

  std::mutex unclaimed_mutex_;
  Checkpoint unclaimed_;

  std::mutex save_mutex_;
  std::optional<CheckpointStore> store_;
  std::future<void> last_save_;
  WorkerPool writer_{1};
};

}  // namespace actorflow
