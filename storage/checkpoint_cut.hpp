#pragma once

#include <actorflow/checkpoint.hpp>

#include "schema/manifest.hpp"

namespace actorflow {

class WatchedTable;

/// A checkpoint on its way to the disk, whose tables may still be in use.
struct CheckpointCut {
  struct Table {
    /// Its cut has begun, and ends with the last copy of this pointer.
    std::shared_ptr<WatchedTable> rows;
    /// What those rows are laid over, in older files of the same database.
    std::vector<Manifest::Chunk> earlier{};
  };

  /// All but the tables.
  Checkpoint rest;
  std::map<std::string, Table> tables{};
  /// As in its manifest.
  uint32_t depth = 0;
  /// As in `SaveOptions`.
  bool require_finite = false;
  /// To call once the checkpoint exists, so that the next one may build on it.
  std::function<void(const Manifest&)> on_saved{};
};

/// The size of the files that hold a manifest's tables. Nothing if any is gone, so that a new
/// checkpoint cannot build on them.
using ChainSize = std::function<std::optional<uint64_t>(const Manifest&)>;

}  // namespace actorflow
