#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace actorflow {

/// Marks the calling thread, while it lives, as one that steps depend on for progress.
class RuntimeThread {
 public:
  RuntimeThread();
  RuntimeThread(const RuntimeThread&) = delete;
  RuntimeThread& operator=(const RuntimeThread&) = delete;
  ~RuntimeThread();

  static bool is_current();
};

/// Up to `limit` runtime threads, started as they are needed, which sleep when there is no work.
class WorkerPool {
 public:
  explicit WorkerPool(size_t limit) : limit_{limit} {}
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  /// Finishes the jobs that were posted.
  ~WorkerPool();

  /// Jobs start in order, and must not throw.
  void post(std::function<void()> job);

 private:
  void work();

  size_t limit_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0;
  bool closing_ = false;
};

}  // namespace actorflow
