#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

namespace actorflow {

/// Calls functions at set times, from one thread that starts with the first of them. Unlike with
/// CAF's timeouts, one that is cleared takes no memory.
class Alarms {
 public:
  using Clock = std::chrono::steady_clock;
  using Key = std::pair<Clock::time_point, uint64_t>;

  Key set(Clock::time_point time, std::function<void()> ring);
  /// The alarm may be ringing, or have rung.
  void clear(const Key& key);

 private:
  void watch(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<Key, std::function<void()>> pending_;
  uint64_t next_id_ = 0;
  Clock::time_point wakes_at_ = Clock::time_point::max();
  std::jthread thread_;
};

}  // namespace actorflow
