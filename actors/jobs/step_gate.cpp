#include "actors/jobs/step_gate.hpp"

#include "schema/fail.hpp"

namespace actorflow {

void StepGate::call(const std::function<void()>& action) {
  constexpr std::chrono::seconds patience{10};
  const auto task = std::make_shared<std::packaged_task<void()>>(action);
  std::future<void> done = task->get_future();
  std::unique_lock lock{mutex_};
  waiting_.push_back(task);
  has_any_ = true;
  wanted_.request_stop();
  changed_.notify_all();
  changed_.wait_for(lock, patience,
                    [&] { return is_closed_ || std::ranges::count(waiting_, task) == 0; });
  if (std::erase(waiting_, task) > 0) {
    if (is_closed_) fail(ErrorCode::failed_precondition, "training has ended");
    fail(ErrorCode::deadline_exceeded,
         "no step has ended for {} s, so nothing was done: `why` may tell the cause",
         patience.count());
  }
  lock.unlock();
  done.get();
}

std::stop_token StepGate::wanted() {
  const std::lock_guard lock{mutex_};
  wanted_ = {};
  if (!waiting_.empty()) wanted_.request_stop();
  return wanted_.get_token();
}

bool StepGate::serve_one(const std::stop_token& stop) {
  if (!has_any_.load(std::memory_order_relaxed) && !is_paused_) return false;
  std::unique_lock lock{mutex_};
  changed_.wait(lock, stop, [this] { return !waiting_.empty() || !is_paused_; });
  has_any_ = waiting_.size() > 1;
  if (waiting_.empty()) return false;
  const Action action = waiting_.front();
  waiting_.pop_front();
  changed_.notify_all();
  lock.unlock();
  (*action)();
  return true;
}

void StepGate::close() {
  const std::lock_guard lock{mutex_};
  is_closed_ = true;
  changed_.notify_all();
}

}  // namespace actorflow
