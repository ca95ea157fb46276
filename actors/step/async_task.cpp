// An asynchronous kernel: the device starts it, and it answers from wherever it likes.
#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Passes on the first outcome of a call, whether that is an answer or its step's cancellation.
/// Nothing given after that touches the step.
class Outcome {
 public:
  using Receiver = std::function<void(std::optional<Result<Tensors>>)>;

  explicit Outcome(Receiver receiver) : receiver_{std::move(receiver)} {}
  void settle(std::optional<Result<Tensors>> outputs) {
    if (!settled_.exchange(true)) receiver_(std::move(outputs));
  }

 private:
  Receiver receiver_;
  std::atomic<bool> settled_{false};
};

struct CallState final : detail::AsyncCallState {
  ~CallState() override {
    outcome->settle(Error{ErrorCode::internal, "its kernel dropped the call without an answer"});
  }
  void finish(Result<Tensors> outputs) override { outcome->settle(std::move(outputs)); }

  std::shared_ptr<Outcome> outcome;
};

class AsyncTask final : public Task, Applicant {
 public:
  using Task::Task;

  void start() override {
    step().device().runs.fetch_add(1, std::memory_order_relaxed);
    step().device().actor->send(LaneScheduler::Submit{this, 0, true});
  }

  void execute() override {
    const RuntimeThread mark;
    // The task must outlast both the call that starts the kernel and the kernel's answer.
    unfinished_ = 2;
    handler_ = 0;
    const auto call = std::make_shared<CallState>();
    call->outcome = std::make_shared<Outcome>([this](std::optional<Result<Tensors>> outputs) {
      answer_ = std::move(outputs);
      leave();
    });
    try {
      ready_ = &interpreter().specialize(0, scene());
      call->inputs = take_inputs(0);
      handler_ = step().on_cancel([outcome = call->outcome, stop = call->stop] {
        outcome->settle(std::nullopt);
        stop.request_stop();
      });
      step().spend_input(instruction());
      ready_->async_kernel(AsyncCall{call});
    } catch (...) {
      call->finish(Error::from_current_exception());
    }
    leave();
  }

  std::optional<Wait> wait() const override { return Wait{Wait::Kind::kernel, instruction().node}; }

 private:
  bool is_cancelled() const override { return step().is_cancelled(); }
  void granted() override { step().dispatch(*this, false); }

  void withdrawn() override { give_up(); }

  void leave() {
    if (--unfinished_ > 0) return;
    const Delivery delivery{step().system()};
    std::optional<Result<Tensors>> answer = std::exchange(answer_, std::nullopt);
    step().forget_on_cancel(handler_);
    if (!answer) return give_up();
    finish_with(answer->ok() ? checked(std::move(*answer).value()) : *answer);
  }

  Result<Tensors> checked(Tensors outputs) const {
    const auto fits = [](const ValueInfo& info, const Tensor& tensor) {
      return TensorType{info.dtype, info.shape}.accepts(tensor);
    };
    if (std::ranges::equal(ready_->outputs, outputs, fits)) return outputs;
    return Error{ErrorCode::internal, "its kernel's answer is not what its shape rule declared"};
  }

  std::atomic<int> unfinished_{0};
  const Specialization* ready_ = nullptr;
  uint64_t handler_ = 0;
  /// Nothing if the step was cancelled first.
  std::optional<Result<Tensors>> answer_;
};

}  // namespace

std::unique_ptr<Task> make_async_task(const Unit& unit, Activation& activation) {
  return std::make_unique<AsyncTask>(unit, activation);
}

}  // namespace actorflow
