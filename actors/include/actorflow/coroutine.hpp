// Steps and learning for `co_await`, in a coroutine of any type.
#pragma once

#include <coroutine>

#include <actorflow/model.hpp>

namespace actorflow {

/// Calls its argument once, on a thread of the host's.
using Executor = std::function<void(std::function<void()>)>;

/// Work that begins when it is awaited, once. It gives a `T`, or throws.
template <class T>
class [[nodiscard]] Awaitable {
 public:
  using Start = std::function<void(std::function<void(Result<T>)>)>;

  explicit Awaitable(Start start) : start_{std::move(start)} {}

  /// Without this, the coroutine may go on on a thread of the runtime, which it must not block.
  Awaitable resume_on(Executor executor) && {
    executor_ = std::move(executor);
    return std::move(*this);
  }

  bool await_ready() const noexcept { return false; }
  bool await_suspend(std::coroutine_handle<> coroutine) {
    // The coroutine may end, and destroy this object, before any of these calls returns.
    const Start start = std::move(start_);
    if (executor_) {
      start([this, coroutine, executor = std::move(executor_)](Result<T> result) {
        result_.emplace(std::move(result));
        executor([coroutine] { coroutine.resume(); });
      });
      return true;
    }
    // Whichever comes second goes on, so that a loop of prompt answers does not deepen the stack.
    start([this, coroutine](Result<T> result) {
      result_.emplace(std::move(result));
      if (std::atomic_ref{one_has_come_}.exchange(true)) coroutine.resume();
    });
    return !std::atomic_ref{one_has_come_}.exchange(true);
  }
  T await_resume() { return std::move(*result_).value(); }

 private:
  Start start_;
  Executor executor_;
  std::optional<Result<T>> result_;
  bool one_has_come_ = false;
};

/// As `Session::run_async`.
inline Awaitable<Tensors> co_run(Session& session, const Feeds& feeds, const Fetches& fetches,
                                 const Targets& targets = {}, const RunOptions& options = {}) {
  return Awaitable<Tensors>{[&session, feeds, fetches, targets, options](StepCallback done) {
    session.run_async(feeds, fetches, targets, std::move(done), options);
  }};
}

/// As `Model::learn_async`.
inline Awaitable<LearnReceipt> co_learn(const Model& model, const Instances& examples,
                                        const std::string& key = {}) {
  return Awaitable<LearnReceipt>{[model, examples, key](const LearnCallback& done) {
    model.learn_async(examples, key, done);
  }};
}

}  // namespace actorflow
