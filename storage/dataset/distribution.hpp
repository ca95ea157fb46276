#pragma once

#include "storage/dataset/stage.hpp"

namespace actorflow {

/// The inside of a `DistributedDataset`.
struct detail::Distribution {
  /// Throws if there is no such replica.
  const Stage& stage_of(int replica) const;

  std::vector<Stage> epoch_of_replica{};
  /// As in `Sharding`.
  std::optional<int64_t> epochs{};
  std::optional<int64_t> steps{};
  int devices = 1;
  /// Whether an element is for all of a replica's devices, or for one.
  bool splits_batches = true;
  ShardDecision decision{};
};

using detail::Distribution;

}  // namespace actorflow
