#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <stop_token>

namespace actorflow {

/// Lets other threads have the training thread do something between two steps. Thread-safe.
class StepGate {
 public:
  /// Throws what `action` does, or if training comes to no step's end in time. It is then not done.
  void call(const std::function<void()>& action);
  /// Is signalled when there is something to serve. A new one is made each time.
  std::stop_token wanted();

  // For the training thread.

  void set_paused(bool paused) { is_paused_ = paused; }
  bool is_paused() const { return is_paused_; }
  /// Does one action, if any waits. While it is paused, it waits for one or for `stop`.
  bool serve_one(const std::stop_token& stop);
  /// Refuses those that wait, and all later ones.
  void close();

 private:
  using Action = std::shared_ptr<std::packaged_task<void()>>;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Action> waiting_;
  std::stop_source wanted_;
  std::atomic<bool> has_any_{false};
  std::atomic<bool> is_paused_{false};
  bool is_closed_ = false;
};

}  // namespace actorflow
