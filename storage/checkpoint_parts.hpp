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

  /// Of its file. A part is found by its key, so that one with a damaged manifest is not taken for
  /// a missing one.
  uint64_t sequence() const;
};

/// In a part's own metadata.
inline constexpr auto part_run_key = "_part/run";

struct PartEntry {
  TaskName task;
  PartId id;
  uint64_t bytes = 0;
};

/// None, for the checkpoint of one process.
std::vector<PartEntry> parts_of(const Attrs& metadata);
/// With none, it removes the list.
void set_parts(Attrs& metadata, const std::vector<PartEntry>& parts);

/// "JOB-INDEX".
std::string part_label(const TaskName& task);
/// "`folder`/tasks/JOB-INDEX".
std::filesystem::path part_folder(const std::filesystem::path& folder, const TaskName& task);
/// A part in one database. It takes no lock, and stays readable when its task drops it.
struct StoredPart {
  /// Nothing if it is not there.
  static std::optional<StoredPart> find(const std::filesystem::path& place, PartId part);
  /// Throws `data_loss`, naming the task.
  Checkpoint read(const TaskName& task) const;

  CheckpointDb db;
  CheckpointId id;
};

/// Says which folder to copy where.
Error missing_part(const std::filesystem::path& folder, const TaskName& task);
/// From `part_folder`, or else from a copy under `folder`. Throws `not_found` or `data_loss`.
Checkpoint read_part(const std::filesystem::path& folder, const PartEntry& part);
/// Adds the tensors of `part`. Of a random node's counters, the highest counts.
void merge_part(Checkpoint& whole, Checkpoint part);
/// Reads every part from under `folder` into `checkpoint`, and removes the list.
void join_parts(const std::filesystem::path& folder, Checkpoint& checkpoint);

/// As `read_checkpoint`, but it needs no parts: their tensors are left out, and the list is kept.
Checkpoint read_without_parts(const std::filesystem::path& folder,
                              const CheckpointChoice& choice = {});

}  // namespace actorflow
