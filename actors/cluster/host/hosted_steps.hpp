#pragma once

#include "actors/cluster/host/start_line.hpp"

namespace actorflow {

/// The plans that a task has pieces of, and the steps that run them. Thread-safe, and only `close`
/// blocks.
class HostedSteps {
 public:
  using Pieces = std::vector<std::shared_ptr<const HostedPiece>>;

  explicit HostedSteps(std::shared_ptr<const Peers> peers) : peers_{std::move(peers)} {}

  void add_plan(uint64_t id, Pieces pieces);
  /// `run`, `tensors`, `abort` or `forget`.
  void handle(WireMessage notice);
  /// Tells the master of the steps that need a task which is lost.
  void lose(size_t task, const Error& reason);
  ObservedSession observation();
  /// Cancels the steps, and waits for them.
  void close();

 private:
  /// A step, and a device.
  using Key = std::pair<uint64_t, size_t>;
  struct HostedPlan {
    Pieces pieces;
    /// The step's feeds that come to this task, rising.
    std::vector<int64_t> feeds;
  };

  void run(const WireMessage& notice);
  void deliver(WireMessage notice);
  void finish(Key key, WireMessage done);
  // The caller holds the mutex for these two.
  std::shared_ptr<PieceRun> find_or_add(Key key);
  void forget_before(uint64_t step);

  std::shared_ptr<const Peers> peers_;
  std::shared_ptr<StartLine> line_ = std::make_shared<StartLine>();
  std::mutex mutex_;
  std::condition_variable idle_;
  std::map<uint64_t, std::shared_ptr<const HostedPlan>> plans_;
  std::map<Key, std::shared_ptr<PieceRun>> runs_;
  /// Tensors may still come for these, and are dropped, as are those of any step before the oldest.
  std::set<Key> failed_;
  uint64_t oldest_ = 0;
  size_t running_ = 0;
  bool closed_ = false;
};

}  // namespace actorflow
