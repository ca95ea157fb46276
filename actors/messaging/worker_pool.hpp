#pragma once

#include "storage/thread_pool.hpp"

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

/// A pool of runtime threads.
class WorkerPool : public ThreadPool {
 public:
  explicit WorkerPool(size_t limit);
};

}  // namespace actorflow
