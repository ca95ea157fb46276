// Recording what steps do. While it is off, a step pays one load.
#pragma once

#include <mutex>
#include <set>

#include "ops/node.hpp"

namespace actorflow {

/// On this machine's monotonic clock.
int64_t nanoseconds_now();

struct TraceEvent {
  enum class Kind : int64_t {
    op,
    /// For leases and a lane, in the mailboxes of variables and of the device.
    mailbox_wait,
    /// For a queue, a mutex or an asynchronous kernel.
    wait,
    send,
    receive,
  };

  Kind kind = Kind::op;
  /// Null for a send.
  const Node* node = nullptr;
  int64_t start = 0;
  int64_t end = 0;
  /// A send and its receive have the same, in one step.
  uint64_t transfer = 0;
  int64_t thread = 0;
};

/// One step, or one piece of one. Thread-safe.
class StepRecord {
 public:
  StepRecord(uint64_t number, std::string device, Graph nodes, std::string probe)
      : number{number},
        device{std::move(device)},
        nodes_{std::move(nodes)},
        probe_{std::move(probe)} {}

  /// It ends now, on this thread.
  void add(TraceEvent::Kind kind, const Node* node, int64_t start, uint64_t channel = 0,
           uint64_t iteration = 0);
  bool has_probe() const { return !probe_.empty(); }
  /// Keeps a copy of the output that the probe names, if it is one of these.
  void offer(const Node& node, std::span<const Tensor> outputs);

  std::vector<TraceEvent> events() const;
  Tensor probed() const;

  const uint64_t number;
  const std::string device;
  std::atomic<bool> has_ended{false};

 private:
  Graph nodes_;
  std::string probe_;
  mutable std::mutex mutex_;
  std::vector<TraceEvent> events_;
  Tensor probed_;
};

/// Thread-safe.
class Tracer {
 public:
  using Records = std::vector<std::shared_ptr<const StepRecord>>;

  /// Records the next `steps`. With a `probe`, "node" or "node:port", it stops at the first that
  /// computes that tensor, or a replica's copy of it.
  void start(int64_t steps, std::string probe = {});
  bool is_on() const { return is_on_.load(std::memory_order_relaxed); }
  /// Null if the step is not wanted.
  std::shared_ptr<StepRecord> admit(uint64_t number, std::string device, const Graph& nodes);
  /// Of the steps that have ended. With `stops`, it then forgets all.
  Records ended(bool stops);

 private:
  std::atomic<bool> is_on_{false};
  std::mutex mutex_;
  int64_t wanted_ = 0;
  std::string probe_;
  std::set<uint64_t> numbers_;
  Records records_;
};

}  // namespace actorflow
