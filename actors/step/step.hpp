#pragma once

#include <actorflow/session.hpp>

#include "actors/step/active_tasks.hpp"
#include "actors/step/executable.hpp"

namespace actorflow {

/// Throws unless `value` can be fed to `edge`.
void require_feed_fits(const Tensor& value, Edge edge);
Error out_of_time();
Error stopped_by_token();
/// The same error, saying that its step had committed.
Error after_commit(const Error& error);
bool is_after_commit(const Error& error);

/// One execution of a plan. It ends only when each of its tasks has, so nothing uses its feeds
/// after that.
class Step final : public std::enable_shared_from_this<Step>, Activation::Owner {
 public:
  /// What the steps of one session share.
  struct Environment {
    detail::RuntimeState& runtime;
    Device& device;
    Resources& resources;
    bool batch_ops;
    bool check_numerics;
  };

  /// `feeds` are in the order of the plan's signature. Throws if one does not fit its tensor.
  /// A piece of a partitioned step has an `exchange`, which must last until it ends.
  Step(const Environment& environment, std::shared_ptr<Executable> executable, const Feeds& feeds,
       Exchange* exchange = nullptr);

  /// Lends this thread to the step until it ends.
  Result<Tensors> run(const RunOptions& options);
  /// Calls `done` from a lane. A piece calls it wherever it ends, and has no deadline or stop
  /// token.
  void launch(const RunOptions& options, StepCallback done);
  /// From any thread. A step that has nothing left to cancel still succeeds.
  void cancel(const Error& reason);

  /// For a piece, that of its whole step. Any other gets one when it is first asked.
  uint64_t number();
  StepPicture picture() const { return active_tasks_.picture(plan().root); }

  // For tasks.

  ActiveTasks& active_tasks() { return active_tasks_; }
  /// Null unless it is traced.
  StepRecord* record() const { return record_.get(); }
  const Plan& plan() const { return executable_->plan(); }

  Device& device() const { return environment_.device; }
  Exchange* exchange() const { return exchange_; }
  ActorSystem& system() const { return environment_.runtime.system; }
  bool batches_ops() const { return environment_.batch_ops; }
  bool checks_numerics() const { return environment_.check_numerics; }
  bool is_cancelled() const { return cancelled_.load(std::memory_order_acquire); }
  bool is_on_caller() const { return caller_ == std::this_thread::get_id(); }
  const Receipt& receipt(uint32_t index) const { return receipts_[index]; }

  /// What it puts in the mutexes that it acquires, by which it knows them if it fails.
  const std::shared_ptr<const Tensors>& mutex_token() const { return mutex_token_; }

  RandomStream draw(const Instruction& instruction, uint64_t iteration) const;
  /// Has `task.execute()` called on a thread that suits it.
  void dispatch(Task& task, bool uses_team);
  /// Calls `handler` when the step is cancelled, or now if it has been. Returns a key above 0.
  uint64_t on_cancel(std::function<void()> handler);
  void forget_on_cancel(uint64_t key);
  /// Counts the step as a training step. The caller holds its leases.
  void commit();
  /// From now on, the elements that `instruction` derives from stay dequeued.
  void spend_input(const Instruction& instruction);
  void spend_all_input();
  /// Fails the step and cancels the rest of it.
  void fail(const Error& error);
  /// Notes that cancellation kept something from running, which may have been waiting at `node`.
  void cut_short(const Node* node = nullptr);

 private:
  void start(const RunOptions& options);

  Result<Tensors> outcome();
  void ended(Activation& activation) override;
  void stop_watching();

  Environment environment_;
  std::shared_ptr<Executable> executable_;
  Exchange* exchange_;
  std::optional<int64_t> random_step_;
  std::unique_ptr<Activation> root_;
  std::vector<Receipt> receipts_;
  std::shared_ptr<const Tensors> mutex_token_;
  ActiveTasks active_tasks_;
  std::shared_ptr<StepRecord> record_;
  std::atomic<uint64_t> number_;
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> committed_{false};

  std::thread::id caller_;
  StepCallback done_;
  std::optional<Alarms::Key> alarm_;
  std::optional<std::stop_callback<std::function<void()>>> stop_watch_;

  std::mutex mutex_;
  std::condition_variable wake_caller_;
  std::vector<Task*> for_caller_;
  std::map<uint64_t, std::function<void()>> cancel_handlers_;
  uint64_t last_handler_ = 0;
  std::optional<Error> cancel_reason_;
  std::optional<Error> failure_;
  std::optional<Result<Tensors>> result_;
};

}  // namespace actorflow
