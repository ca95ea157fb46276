// Dropping the parts and copies that no checkpoint needs any more.
#pragma once

#include "storage/checkpoint_copies.hpp"

namespace actorflow {

/// What the checkpoints of a session's folder need.
struct PartsInUse {
  /// Of a store whose parts belong to `run`.
  static PartsInUse of(CheckpointStore& store, uint64_t run);

  uint64_t run = 0;
  std::vector<uint64_t> saves{};
  uint64_t run_of_folder = 0;
  /// The sequence numbers of the folder's own files. With none, all their copies stay.
  std::vector<uint64_t> sequences{};
};

using OpenPartStore = std::function<std::shared_ptr<PartStore>(const std::filesystem::path&)>;

/// From a task's `part_folder`, with the copies that it holds. It leaves other runs alone.
void drop_unused_parts(const std::filesystem::path& place, const PartsInUse& in_use,
                       const OpenPartStore& open);

/// The same for the tasks that have a folder under this one, but are not among `present`: those of
/// an earlier cluster, which would otherwise keep their parts for ever.
void drop_stray_parts(const std::filesystem::path& folder, const std::vector<TaskName>& present,
                      const PartsInUse& in_use);

}  // namespace actorflow
