#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace actorflow {

/// Up to `limit` threads, started as they are needed, which sleep when there is no work.
class ThreadPool {
 public:
  using Job = std::function<void()>;

  /// Each thread calls `around` with its whole life's work.
  explicit ThreadPool(
      size_t limit, void (*around)(const Job&) = [](const Job& work) { work(); })
      : limit_{limit}, around_{around} {}
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Finishes the jobs that were posted.
  ~ThreadPool();

  size_t limit() const { return limit_; }
  /// Jobs start in order, and must not throw.
  void post(Job job);

 private:
  void work();

  size_t limit_;
  void (*around_)(const Job&);
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Job> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace actorflow
