#include "actors/session/step_registry.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

Error closed_error() { return {ErrorCode::cancelled, "the session was closed"}; }

}  // namespace

StepRegistry::Ticket StepRegistry::admit(std::shared_ptr<Step> step, bool within_limit) {
  const std::lock_guard lock{mutex_};
  if (closed_) throw closed_error();
  if (within_limit && steps_.size() >= limit_) {
    fail(ErrorCode::resource_exhausted,
         "{} steps are in flight already: wait for some, or raise max_steps_in_flight", limit_);
  }
  return steps_.insert(steps_.end(), std::move(step));
}

void StepRegistry::dismiss(Ticket ticket) {
  const std::lock_guard lock{mutex_};
  steps_.erase(ticket);
  if (closed_ && steps_.empty()) emptied_.notify_all();
}

std::vector<std::shared_ptr<Step>> StepRegistry::in_flight() {
  const std::lock_guard lock{mutex_};
  std::vector<std::shared_ptr<Step>> steps{steps_.begin(), steps_.end()};
  std::erase(steps, nullptr);
  return steps;
}

void StepRegistry::begin_refusal() {
  const std::lock_guard lock{mutex_};
  ++refusals_;
}

void StepRegistry::end_refusal() {
  const std::lock_guard lock{mutex_};
  if (--refusals_ == 0) emptied_.notify_all();
}

void StepRegistry::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  const auto in_flight = steps_;
  lock.unlock();
  for (const auto& step : in_flight) {
    if (step) step->cancel(closed_error());
  }
  lock.lock();
  emptied_.wait(lock, [&] { return steps_.empty() && refusals_ == 0; });
}

}  // namespace actorflow
