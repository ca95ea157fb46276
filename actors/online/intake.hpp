#pragma once

#include <condition_variable>
#include <thread>

#include <actorflow/learning.hpp>

#include "actors/messaging/worker_pool.hpp"
#include "storage/example_log.hpp"

namespace actorflow {

/// Appends to a log on a thread of its own. All that arrives during one sync shares the next.
class Intake {
 public:
  /// `on_appended` is called before the callbacks of the entries.
  Intake(ExampleLog& log, std::function<void()> on_appended, WarningHandler warn);
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  /// Answers all that was submitted.
  ~Intake();

  void submit(ExampleLog::Entry entry, LearnCallback done);
  /// Examples that are not in the log yet.
  int64_t queued() const { return queued_; }
  /// Waits until there are none.
  void flush();

 private:
  void run();
  void answer(const std::vector<ExampleLog::Entry>& entries, std::vector<LearnCallback> callbacks);

  ExampleLog& log_;
  std::function<void()> on_appended_;
  WarningHandler warn_;
  std::mutex mutex_;
  std::condition_variable submitted_;
  std::condition_variable appended_;
  std::vector<ExampleLog::Entry> entries_;
  std::vector<LearnCallback> callbacks_;
  std::atomic<int64_t> queued_ = 0;
  bool is_closing_ = false;
  /// A callback may submit, and so wait for a `flush`, which must not wait for it in turn.
  WorkerPool callers_{1};
  std::thread thread_;
};

}  // namespace actorflow
