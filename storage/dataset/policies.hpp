// Choosing how a source is sharded, and the stages that any source can be sharded with.
#pragma once

#include "storage/dataset/stage.hpp"

namespace actorflow {

/// Whether FILE gives each replica a file, and bytes within a tenth of the mean.
bool shards_evenly_by_file(const FileSizes& files, int replicas);

/// Sets the decision, and returns `policy`. `reason` is why AUTO would choose it.
ShardPolicy decide_policy(ShardPolicy policy, std::string_view reason, Sharding& sharding);
/// Sets the decision for files, or throws if the policy cannot be used. `unseekable` names a file
/// that RANGE cannot use, if there is one; it is called only if that matters.
ShardPolicy decide_for_files(const FileSizes& files, const std::function<std::string()>& unseekable,
                             Sharding& sharding);
/// Likewise, for elements in memory.
ShardPolicy decide_for_memory(Sharding& sharding);

/// Throws unless the global batch is among the stages that `sharding` has passed.
void require_batched(const Sharding& sharding);

/// Shards a stage that must run whole on every replica, for the reason given.
Stage shard_by_data(const Stage& stage, std::string_view reason, Sharding& sharding);

/// The first of `count` records that is in the RANGE shard of `replica`.
int64_t range_start(int64_t count, int replica, int replicas);

}  // namespace actorflow
