// A cluster's checkpoint. Each task stores what it holds as a part, in a RocksDB of its own. The
// session's folder holds an ordinary checkpoint, written last, whose metadata lists the parts.
#pragma once

#include <actorflow/cluster_spec.hpp>

#include "storage/checkpoint_store.hpp"

namespace actorflow {

struct PartId {
  /// The same for every save to one session's folder, and different for every other folder.
  uint64_t run = 0;
  /// Different for each save.
  uint64_t save = 0;
  bool operator==(const PartId&) const = default;
};

struct PartEntry {
  TaskName task;
  PartId id;
  uint64_t bytes = 0;
};

/// None, for the checkpoint of one process.
std::vector<PartEntry> parts_of(const Attrs& metadata);
/// With none, it removes the list.
void set_parts(Attrs& metadata, const std::vector<PartEntry>& parts);

/// "`folder`/tasks/JOB-INDEX".
std::filesystem::path part_folder(const std::filesystem::path& folder, const TaskName& task);
/// From `part_folder`, with no lock. Throws `not_found` if it is not there, or `data_loss`.
Checkpoint read_part(const std::filesystem::path& folder, const PartEntry& part);
/// Adds the tensors of `part`. Of a random node's counters, the highest counts.
void merge_part(Checkpoint& whole, Checkpoint part);
/// Reads every part from under `folder` into `checkpoint`, and removes the list.
void join_parts(const std::filesystem::path& folder, Checkpoint& checkpoint);

/// As `read_checkpoint`, but it needs no parts: their tensors are left out, and the list is kept.
Checkpoint read_without_parts(const std::filesystem::path& folder,
                              const CheckpointChoice& choice = {});

/// The one writer of a task's parts. Not thread-safe.
class PartStore {
 public:
  /// Creates `part_folder` if need be. Throws `unavailable` if it has another writer.
  PartStore(const std::filesystem::path& folder, const TaskName& task, WarningHandler warn);
  PartStore(const PartStore&) = delete;
  PartStore& operator=(const PartStore&) = delete;
  ~PartStore();

  /// Durable on return. Returns its size in bytes.
  uint64_t save(Checkpoint part, PartId id);
  /// Drops the parts of `run`, but for those of these saves.
  void keep_only(uint64_t run, const std::vector<uint64_t>& saves);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace actorflow
