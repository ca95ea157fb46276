// A loop that waits. Each iteration is an activation of its own, which starts as soon as the one
// before gives it a live value and there is room, so iterations overlap while they wait.
#include "actors/step/step.hpp"

namespace actorflow {
namespace {

class LoopTask final : public Task, Activation::Owner {
 public:
  using Task::Task;

  void start() override {
    step().spend_input(instruction());
    started_ = 0;
    // Nothing comes from before the first iteration, so all that it waits for is here.
    mail_.assign(loop().carries.size(), Tensor{});
    wanted_ = true;
    std::unique_lock lock{mutex_};
    start_next(lock);
  }

 private:
  struct Iteration : Activation {
    using Activation::Activation;
    Iteration* next = nullptr;
  };

  const Loop& loop() const { return *instruction().loop; }

  bool may_start_next() const { return wanted_ && in_flight_ < loop().parallel_iterations; }

  Iteration& prepare_next() {
    if (spare_.empty()) {
      spare_.push_back(iterations_.emplace_back(std::make_unique<Iteration>(loop().body)).get());
    }
    Iteration& iteration = *spare_.back();
    spare_.pop_back();
    iteration.next = nullptr;
    iteration.prepare(step(), *this, scene().inner_iteration(started_));
    const auto& inputs = instruction().inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Tensor& slot = iteration.scene().slots[i];
      if (loop().lasting[i]) slot = scene().slots[inputs[i].slot];
      if (!loop().lasting[i] && started_ == 0) slot = scene().take(inputs[i]);
    }
    return iteration;
  }

  /// Unlocks `lock`. The loop may have finished when it returns.
  void start_next(std::unique_lock<std::mutex>& lock) {
    Iteration& iteration = prepare_next();
    if (newest_ != nullptr) newest_->next = &iteration;
    newest_ = &iteration;
    ++started_;
    ++in_flight_;
    wanted_ = false;
    auto mail = std::exchange(mail_, Mail(loop().carries.size()));
    lock.unlock();
    for (size_t i = 0; i < mail.size(); ++i) {
      if (mail[i]) iteration.arrive(loop().carries[i], *std::move(mail[i]));
    }
    iteration.start();
  }

  void carried(Activation& from, const Unit& unit) override {
    for (const uint32_t index : unit.carries) {
      const Loop::Carry& carry = loop().carries[index];
      Tensor value = std::move(from.scene().slots[carry.from]);
      std::unique_lock lock{mutex_};
      if (Iteration* next = static_cast<Iteration&>(from).next) {
        lock.unlock();
        next->arrive(carry, std::move(value));
        continue;
      }
      wanted_ = wanted_ || value.has_value();
      mail_[index] = std::move(value);
      if (may_start_next()) start_next(lock);
    }
  }

  void ended(Activation& activation) override {
    auto& iteration = static_cast<Iteration&>(activation);
    std::unique_lock lock{mutex_};
    for (size_t i = 0; i < loop().exits.size(); ++i) {
      Tensor& exit = iteration.scene().slots[loop().exits[i]];
      if (exit.has_value()) scene().slots[instruction().first_output + i] = std::move(exit);
    }
    iteration.clear();
    spare_.push_back(&iteration);
    if (newest_ == &iteration) newest_ = nullptr;
    --in_flight_;
    if (may_start_next()) return start_next(lock);
    if (in_flight_ > 0) return;
    lock.unlock();
    scene().retire(instruction(), true);
    finished();
  }

  using Mail = std::vector<std::optional<Tensor>>;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Iteration>> iterations_;
  std::vector<Iteration*> spare_;
  /// Null if it has ended.
  Iteration* newest_ = nullptr;
  uint64_t started_ = 0;
  int64_t in_flight_ = 0;
  /// The carries that have come for the iteration that is next to start.
  Mail mail_;
  /// Whether any of them is live.
  bool wanted_ = false;
};

}  // namespace

std::unique_ptr<Task> make_loop_task(const Unit& unit, Activation& activation) {
  return std::make_unique<LoopTask>(unit, activation);
}

}  // namespace actorflow
