#include "actors/step/step.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_fits(const Tensor& value, Edge edge) {
  const ValueInfo& info = edge.info();
  if (TensorType{info.dtype, info.shape}.accepts(value)) return;
  const std::string given = value.has_value() ? fmt::format("{} {}", value.dtype(), value.shape())
                                              : "a tensor with no value";
  fail(ErrorCode::invalid_argument, "cannot feed {} to {}, which is {} {}", given,
       edge.node->label(), info.dtype, info.shape);
}

/// After these failures, nothing was wrong with the elements that the step had dequeued.
bool spares_input(ErrorCode code) {
  return code == ErrorCode::cancelled || code == ErrorCode::deadline_exceeded ||
         code == ErrorCode::out_of_range;
}

Error too_late() { return {ErrorCode::deadline_exceeded, "the step ran out of time"}; }

}  // namespace

Step::Step(const Environment& environment, std::shared_ptr<Executable> executable,
           const Feeds& feeds)
    : environment_{environment}, executable_{std::move(executable)} {
  for (size_t i = 0; i < feeds.size(); ++i) require_fits(feeds[i].value, plan().signature.feeds[i]);
  frame_ = executable_->take_frame();
  for (size_t i = 0; i < feeds.size(); ++i) frame_->slots[i] = feeds[i].value;
  for (size_t i = 0; i < plan().receipt_count; ++i) {
    receipts_.push_back(std::make_shared<std::atomic<bool>>(false));
  }
}

Result<Tensors> Step::run(const RunOptions& options) {
  caller_ = std::this_thread::get_id();
  start(options);
  std::unique_lock lock{mutex_};
  while (true) {
    wake_caller_.wait(lock, [&] { return result_ || !for_caller_.empty(); });
    if (result_) break;
    Task* task = for_caller_.front();
    for_caller_.erase(for_caller_.begin());
    lock.unlock();
    task->execute();
    lock.lock();
  }
  lock.unlock();
  stop_watching();
  return *std::move(result_);
}

void Step::launch(const RunOptions& options, StepCallback done) {
  done_ = std::move(done);
  start(options);
}

void Step::start(const RunOptions& options) {
  const Delivery delivery{system()};
  unfinished_.store(frame_->tasks.size() + 1, std::memory_order_relaxed);
  for (const auto& task : frame_->tasks) task->join(*this);
  if (options.deadline && *options.deadline <= Alarms::Clock::now()) {
    cancel(too_late());
  } else if (options.deadline) {
    alarm_ = environment_.runtime.alarms.set(*options.deadline, [weak = weak_from_this()] {
      if (const auto step = weak.lock()) step->cancel(too_late());
    });
  }
  if (options.stop.stop_possible()) {
    stop_watch_.emplace(options.stop, [this] {
      cancel({ErrorCode::cancelled, "the step was cancelled"});
    });
  }
  for (const auto& task : frame_->tasks) {
    if (task->unit().predecessor_count == 0 && !try_start(*task)) finished(*task);
  }
  release(1);
}

/// Returns false if the task is over already.
bool Step::try_start(Task& task) {
  if (task.unit().instructions.empty()) return false;
  try {
    if (!is_cancelled()) {
      task.start();
      return true;
    }
    cut_short();
  } catch (...) {
    fail(Error::from_current_exception());
  }
  return false;
}

void Step::finished(Task& task) {
  size_t count = 0;
  std::vector<Task*> also_over;
  for (Task* over = &task; over != nullptr; ++count) {
    for (const uint32_t index : over->unit().successors) {
      Task& next = *frame_->tasks[index];
      if (next.predecessor_finished() && !try_start(next)) also_over.push_back(&next);
    }
    over = count < also_over.size() ? also_over[count] : nullptr;
  }
  release(count);
}

void Step::release(size_t tasks) {
  if (unfinished_.fetch_sub(tasks, std::memory_order_acq_rel) == tasks) finish();
}

void Step::dispatch(Task& task, bool uses_team) {
  if (done_ || (uses_team && !device().may_lead_team(caller_))) {
    return (uses_team ? device().team_lane : device().lanes).post([&task] { task.execute(); });
  }
  const std::lock_guard lock{mutex_};
  for_caller_.push_back(&task);
  wake_caller_.notify_one();
}

void Step::cancel(const Error& reason) {
  std::vector<std::function<void()>> handlers;
  {
    const std::lock_guard lock{mutex_};
    if (cancel_reason_ || result_) return;
    cancel_reason_ = reason;
    cancelled_.store(true, std::memory_order_release);
    handlers.swap(cancel_handlers_);
  }
  // A request that arrives after its actor's sweep sees the flag instead.
  const Delivery delivery{system()};
  for (const auto& queue : plan().queues) queue->send(Sweep{});
  for (const Unit& unit : plan().units) {
    for (const Lease& lease : unit.leases) lease.actor->send(Sweep{});
  }
  device().actor->send(Sweep{});
  for (auto& handler : handlers) device().lanes.post(std::move(handler));
}

void Step::on_cancel(std::function<void()> handler) {
  if (const std::lock_guard lock{mutex_}; !cancel_reason_) {
    return cancel_handlers_.push_back(std::move(handler));
  }
  handler();
}

void Step::fail(const Error& error) {
  if (const std::lock_guard lock{mutex_}; !failure_) failure_ = error;
  cancel(error);
}

void Step::cut_short(const Node* node) {
  const std::lock_guard lock{mutex_};
  if (failure_) return;
  failure_ = node == nullptr ? *cancel_reason_
                             : make_error(cancel_reason_->code(), "{} while waiting for {}",
                                          cancel_reason_->what(), node->label());
}

RandomStream Step::draw_from(RandomSite& site) const {
  constexpr uint64_t outside_training = uint64_t{1} << 63;
  if (!plan().commits) return {site.key, outside_training | site.draws++};
  return {site.key, static_cast<uint64_t>(environment_.resources.commits) - (committed_ ? 1 : 0)};
}

void Step::commit() {
  if (!committed_.exchange(true)) ++environment_.resources.commits;
  spend_all_input();
}

void Step::spend_input(const Instruction& instruction) {
  for (const uint32_t index : instruction.spends) *receipts_[index] = true;
}

void Step::spend_all_input() {
  for (const Receipt& receipt : receipts_) *receipt = true;
}

Result<Tensors> Step::outcome() {
  if (failure_) return committed_ ? failure_->at("after the step had committed") : *failure_;
  Tensors fetched;
  fetched.reserve(plan().fetch_slots.size());
  for (const uint32_t slot : plan().fetch_slots) fetched.push_back(slots()[slot]);
  return fetched;
}

void Step::finish() {
  Result<Tensors> result = outcome();
  if (result || !spares_input(result.error().code())) spend_all_input();
  for (size_t i = plan().units.size(); i-- > 0;) {
    const Unit& unit = plan().units[i];
    if (unit.receipt && !*receipts_[*unit.receipt])
      unit.queue->send(QueueServer::GiveBack{receipts_[*unit.receipt]});
  }
  executable_->return_frame(std::move(frame_));

  std::unique_lock lock{mutex_};
  result_ = std::move(result);
  if (!done_) return wake_caller_.notify_one();
  lock.unlock();  // The step may be gone before `post` returns.
  device().lanes.post([self = shared_from_this()] {
    self->stop_watching();
    std::exchange(self->done_, nullptr)(*std::move(self->result_));
  });
}

/// It may wait for a cancellation that is under way, so no actor's handler may call it.
void Step::stop_watching() {
  if (alarm_) environment_.runtime.alarms.clear(*alarm_);
  stop_watch_.reset();
}

}  // namespace actorflow
