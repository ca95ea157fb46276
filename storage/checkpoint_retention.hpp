#pragma once

#include "storage/checkpoint_db.hpp"

namespace actorflow {

/// What becomes of a folder's files once one more checkpoint is saved.
struct Retention {
  /// Keeps the newest `keep` steps and the best, but none that is `damaged`.
  Retention(const CheckpointDb& db, const CheckpointCut& next, int keep,
            const std::vector<CheckpointId>& damaged);

  /// As in the new manifest.
  std::vector<uint64_t> retired;
  /// Each before those that it builds on, so that a reader never finds it without them.
  std::vector<CheckpointId> dropped;
};

}  // namespace actorflow
