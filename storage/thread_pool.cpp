#include "storage/thread_pool.hpp"

namespace actorflow {

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::post(Job job) {
  const std::lock_guard lock{mutex_};
  jobs_.push_back(std::move(job));
  if (idle_ < jobs_.size() && threads_.size() < limit_ && !closing_) {
    threads_.emplace_back([this] { around_([this] { work(); }); });
  }
  wake_.notify_one();
}

void ThreadPool::work() {
  std::unique_lock lock{mutex_};
  while (true) {
    ++idle_;
    wake_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

}  // namespace actorflow
