#pragma once

#include "storage/checkpoint_cut.hpp"
#include "storage/checkpoint_keys.hpp"

namespace actorflow {

/// Writes a checkpoint as one table file, and syncs it. It takes the rows of the cut's tables.
Manifest write_checkpoint_file(const std::filesystem::path& path, CheckpointId id,
                               const CheckpointCut& cut, std::vector<uint64_t> retired);

}  // namespace actorflow
