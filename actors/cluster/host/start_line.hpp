#pragma once

#include <deque>

#include "actors/cluster/host/piece_run.hpp"

namespace actorflow {

/// Starts pieces in the order in which they came, so that they take their input in that order. One
/// waits until its links have room, which is how a slow receiver holds its senders up. Thread-safe.
class StartLine : public std::enable_shared_from_this<StartLine> {
 public:
  void add(std::shared_ptr<PieceRun> piece) {
    std::unique_lock lock{mutex_};
    waiting_.push_back(std::move(piece));
    // Otherwise, whoever has the first in hand goes on to the rest.
    if (waiting_.size() == 1) advance(lock);
  }

 private:
  void advance(std::unique_lock<std::mutex>& lock) {
    for (; !waiting_.empty(); waiting_.pop_front()) {
      const std::shared_ptr<PieceRun> first = waiting_.front();
      lock.unlock();
      if (const LinkPtr full = first->start_if_room()) {
        return full->when_room([self = shared_from_this()] {
          std::unique_lock again{self->mutex_};
          self->advance(again);
        });
      }
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::deque<std::shared_ptr<PieceRun>> waiting_;
};

}  // namespace actorflow
