#include "actors/messaging/worker_pool.hpp"

namespace actorflow {
namespace {

thread_local int runtime_depth = 0;

}  // namespace

RuntimeThread::RuntimeThread() { ++runtime_depth; }
RuntimeThread::~RuntimeThread() { --runtime_depth; }
bool RuntimeThread::is_current() { return runtime_depth > 0; }

WorkerPool::~WorkerPool() {
  {
    const std::lock_guard lock{mutex_};
    closing_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkerPool::post(std::function<void()> job) {
  const std::lock_guard lock{mutex_};
  jobs_.push_back(std::move(job));
  if (idle_ < jobs_.size() && threads_.size() < limit_ && !closing_) {
    threads_.emplace_back([this] { work(); });
  }
  wake_.notify_one();
}

void WorkerPool::work() {
  const RuntimeThread mark;
  std::unique_lock lock{mutex_};
  while (true) {
    ++idle_;
    wake_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

}  // namespace actorflow
