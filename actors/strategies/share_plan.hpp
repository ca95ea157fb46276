#pragma once

#include <actorflow/strategy.hpp>

namespace actorflow {

/// How a dataset of global batches is shared among replicas. Each share is a dataset that needs no
/// word from the others, so any task can read it, from its position.
struct SharePlan {
  /// Unless the policy comes to `data`, it reads each share for one epoch.
  static SharePlan make(const Dataset& batches, int replicas, const StrategyOptions& options);
  static SharePlan restore(const Attrs& attrs);
  void store(Attrs& attrs) const;

  Dataset share(const Dataset& batches, int replica) const;
  /// Nothing if it is the dataset's own number of batches.
  std::optional<int64_t> steps_per_epoch() const;
  /// If they take turns: step s is that of the replica at s, modulo the size.
  std::vector<int> turns() const;

  int replicas = 1;
  /// Whether a step is one replica's, with a whole batch.
  bool takes_turns = false;
  ShardPolicy policy = ShardPolicy::data;
  /// By replica, the batches in an epoch of its shard. Empty for `data`.
  std::vector<int64_t> lengths{};
};

}  // namespace actorflow
