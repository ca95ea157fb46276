#include "apps/service/request_queue.hpp"

namespace actorflow::service {

RequestQueue::RequestQueue(const Limits& limits, Work work)
    : limits_{limits}, work_{std::move(work)} {
  for (int i = 0; i < limits.threads; ++i)
    threads_.emplace_back([this](const std::stop_token& stop) { run(stop); });
}

bool RequestQueue::offer(Call& call) {
  {
    const std::lock_guard lock{mutex_};
    if (calls_.size() >= limits_.waiting) return false;
    calls_.push_back(std::move(call));
  }
  offered_.notify_one();
  return true;
}

size_t RequestQueue::depth() const {
  const std::lock_guard lock{mutex_};
  return calls_.size();
}

void RequestQueue::run(const std::stop_token& stop) {
  // Large requests gain nothing from company, and would hold up the small ones.
  constexpr size_t batch_bytes = size_t{1} << 20;
  std::unique_lock lock{mutex_};
  while (offered_.wait(lock, stop, [this] { return !calls_.empty(); })) {
    std::vector<Call> batch;
    for (size_t bytes = 0; !calls_.empty() && batch.size() < limits_.batch; calls_.pop_front()) {
      bytes += calls_.front().request.body.size();
      if (!batch.empty() && bytes > batch_bytes) break;
      batch.push_back(std::move(calls_.front()));
    }
    lock.unlock();
    work_(batch);
    batch.clear();
    lock.lock();
  }
}

}  // namespace actorflow::service
