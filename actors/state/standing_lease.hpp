#pragma once

#include <atomic>
#include <cstdint>

namespace actorflow {

/// A lease to read that a variable's actor keeps open while no writer asks. Readers join it with no
/// message, so predictions on several threads do not queue at one mailbox. It counts as one holder.
class StandingLease {
 public:
  /// Returns false if it is closed, and the actor must be asked.
  bool join() {
    uint64_t seen = state_.load(std::memory_order_relaxed);
    while ((seen & closed) == 0) {
      if (state_.compare_exchange_weak(seen, seen + reader)) return true;
    }
    return false;
  }
  /// Returns whether this was the last reader of a closed lease, who must then release it.
  [[nodiscard]] bool leave() { return state_.fetch_sub(reader) == (reader | closed); }

  // For the actor.

  /// Returns whether that began a lease. It does not while readers of the last one remain.
  bool open() {
    uint64_t empty = closed;
    return state_.compare_exchange_strong(empty, 0);
  }
  /// Returns whether that ended a lease, because it had no readers.
  bool close() { return state_.fetch_or(closed) == 0; }

 private:
  static constexpr uint64_t closed = 1;
  static constexpr uint64_t reader = 2;

  std::atomic<uint64_t> state_{closed};
};

}  // namespace actorflow
