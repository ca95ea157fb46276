#pragma once

#include <string_view>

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

/// A runtime's thread cannot wait for the work that it is itself part of, so another one does.
template <class T>
void destroy_where_it_may_block(T* object) {
  if (object != nullptr && RuntimeThread::is_current()) {
    std::thread{[object] { delete object; }}.detach();
  } else {
    delete object;
  }
}

/// Throws on a runtime's thread.
void require_may_block(std::string_view call);

/// A pool of runtime threads.
class WorkerPool : public ThreadPool {
 public:
  explicit WorkerPool(size_t limit);
};

}  // namespace actorflow
