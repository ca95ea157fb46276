#pragma once

#include <deque>
#include <set>

#include <actorflow/tensor.hpp>

namespace actorflow {

/// What has become of a stretch of turns, each of which trains on one batch. If a session fails in
/// it, another can finish it, once its inputs pass over the batches of the turns that are `taken`.
struct TurnLedger {
  int64_t first = 0;
  int64_t end = 0;
  /// Their batches are trained and reported, or are in `untrained`.
  std::set<int64_t> taken{};
  /// Their steps committed, but what they fetched was lost. Their batches are read again, to be
  /// counted.
  std::set<int64_t> unreported{};
  /// With backup workers, the replicas' parts of batches that wait for a step.
  std::deque<Tensors> untrained{};

  /// After the last that a step has begun on, and that must be finished.
  int64_t begun() const {
    const auto after = [&](const std::set<int64_t>& turns) {
      return turns.empty() ? first : *turns.rbegin() + 1;
    };
    return std::max(after(taken), after(unreported));
  }
  void take(int64_t turn) {
    unreported.erase(turn);
    taken.insert(turn);
    for (; forgets && taken.erase(first) > 0;) ++first;
  }

  /// Whether `first` may move past the turns that are taken, so that a long stretch takes no
  /// memory.
  bool forgets = false;
};

}  // namespace actorflow
