#pragma once

#include "actors/plan/specialization.hpp"

namespace actorflow {

class Step;

/// One unit of a plan, as part of a step. A task serves one step at a time, and then another.
class Task {
 public:
  explicit Task(const Unit& unit) : unit_{unit}, caches_(unit.instructions.size()) {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  const Unit& unit() const { return unit_; }
  void join(Step& step) {
    step_ = &step;
    missing_.store(unit_.predecessor_count, std::memory_order_relaxed);
  }
  /// Returns whether that was the last one.
  bool predecessor_finished() { return missing_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  /// Sends its first message, or throws. Unless it throws, it later calls `Step::finished` once.
  virtual void start() = 0;
  /// Computes, on a lane or on the step's caller.
  virtual void execute() {}

 protected:
  Step& step() const { return *step_; }
  Specialization& specialize(size_t instruction);
  /// `error`, with the node, the device and the shapes of the inputs.
  Error blame(size_t instruction, const Error& error) const;
  /// Takes the inputs of a unit of one instruction, from `first` on, as tensors of its own.
  Tensors take_inputs(size_t first);
  /// Stores the outputs of such a unit, or fails the step, and finishes.
  void finish_with(Result<Tensors> outputs);

 private:
  const Unit& unit_;
  Step* step_ = nullptr;
  std::atomic<uint32_t> missing_{0};
  std::vector<SpecializationCache> caches_;
};

std::unique_ptr<Task> make_run_task(const Unit& unit, std::atomic<bool>& uses_team);
std::unique_ptr<Task> make_queue_task(const Unit& unit);
std::unique_ptr<Task> make_async_task(const Unit& unit);

}  // namespace actorflow
