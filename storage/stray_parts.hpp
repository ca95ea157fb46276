#pragma once

#include "storage/checkpoint_parts.hpp"

namespace actorflow {

/// The run that a folder's parts belong to, unless its checkpoints name another.
uint64_t run_of(const std::filesystem::path& folder);

/// `PartStore::keep_only` for the tasks that have a folder under this one, but are not among
/// `present`: those of an earlier cluster, which would otherwise keep their parts for ever.
void drop_stray_parts(const std::filesystem::path& folder, const std::vector<TaskName>& present,
                      uint64_t run, const std::vector<uint64_t>& saves);

}  // namespace actorflow
