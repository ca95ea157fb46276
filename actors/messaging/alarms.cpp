#include "actors/messaging/alarms.hpp"

namespace actorflow {

Alarms::Key Alarms::set(Clock::time_point time, std::function<void()> ring) {
  const std::lock_guard lock{mutex_};
  if (!thread_.joinable())
    thread_ = std::jthread{[this](const std::stop_token& stop) { watch(stop); }};
  const Key key{time, next_id_++};
  pending_.emplace(key, std::move(ring));
  if (time < wakes_at_) {
    wakes_at_ = time;
    changed_.notify_one();
  }
  return key;
}

void Alarms::clear(const Key& key) {
  const std::lock_guard lock{mutex_};
  pending_.erase(key);
}

void Alarms::watch(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (!stop.stop_requested()) {
    const Clock::time_point due =
        pending_.empty() ? Clock::time_point::max() : pending_.begin()->first.first;
    if (due > Clock::now()) {
      wakes_at_ = due;
      changed_.wait_until(lock, stop, due, [&] { return wakes_at_ != due; });
      continue;
    }
    std::function<void()> ring = std::move(pending_.extract(pending_.begin()).mapped());
    lock.unlock();
    ring();
    ring = nullptr;
    lock.lock();
  }
}

}  // namespace actorflow
