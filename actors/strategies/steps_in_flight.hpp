#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include <actorflow/session.hpp>

namespace actorflow {

/// Asynchronous steps, whose outcomes one thread takes as they come.
class StepsInFlight {
 public:
  struct Ended {
    size_t tag;
    Result<Tensors> result;
  };

  StepsInFlight() = default;
  StepsInFlight(const StepsInFlight&) = delete;
  StepsInFlight& operator=(const StepsInFlight&) = delete;
  ~StepsInFlight() { abandon(); }

  void start(size_t tag, Session& session, const Feeds& feeds, const Fetches& fetches,
             const Targets& targets = {}, std::optional<int64_t> random_step = {});
  /// Those whose outcomes have not been taken.
  size_t size() const { return size_; }
  /// Waits for one. There must be one.
  Ended next();

  /// Of those that were started so far. Their outcomes are still to be taken.
  void cancel();
  /// Cancels them, and drops their outcomes.
  void abandon();

 private:
  struct Mailbox {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Ended> ended;
  };

  std::shared_ptr<Mailbox> mailbox_ = std::make_shared<Mailbox>();
  std::stop_source stop_;
  size_t size_ = 0;
};

}  // namespace actorflow
