#pragma once

#include "actors/step/interpreter.hpp"

namespace actorflow {

class Activation;

/// One unit of a plan, as part of a step. A task serves one step at a time, and then another.
class Task {
 public:
  /// What a task that has started is held up by.
  struct Wait {
    enum class Kind { queue, lease, lane, tensor, kernel, computing };

    Kind kind;
    const Node* node;
    /// Of the queue or the variable.
    const void* actor = nullptr;
  };

  Task(const Unit& unit, Activation& activation)
      : unit_{unit}, activation_{activation}, interpreter_{unit} {}
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  const Unit& unit() const { return unit_; }
  void rearm() { missing_.store(unit_.predecessor_count, std::memory_order_relaxed); }
  /// Returns whether that was the last one.
  bool predecessor_finished() { return missing_.fetch_sub(1, std::memory_order_acq_rel) == 1; }

  /// Sends its first message, or throws. Unless it throws, it later calls `finished` once.
  virtual void start() = 0;
  /// Computes, on a lane or on the step's caller.
  virtual void execute() {}

  // From any thread, and so perhaps a moment late.
  virtual std::optional<Wait> wait() const { return std::nullopt; }
  virtual size_t leases_held() const { return 0; }

 protected:
  const Scene& scene() const;
  Step& step() const { return *scene().step; }
  Interpreter& interpreter() { return interpreter_; }
  /// For a trace.
  int64_t started_at() const { return activity_.since; }
  /// The task and its step may be gone when this returns.
  void finished();

  // For a unit of one instruction.

  const Instruction& instruction() const { return unit_.instructions[0]; }
  /// Takes the inputs from `first` on, as tensors of its own.
  Tensors take_inputs(size_t first);
  /// Stores the outputs, or fails the step, and finishes.
  void finish_with(Result<Tensors> outputs);
  /// Finishes a wait that the step's cancellation has ended.
  void give_up();

 private:
  friend class ActiveTasks;
  struct Activity {
    int64_t since = 0;
    bool is_listed = false;
    Task* previous = nullptr;
    Task* next = nullptr;
  };

  Activity activity_;
  const Unit& unit_;
  Activation& activation_;
  Interpreter interpreter_;
  std::atomic<uint32_t> missing_{0};
};

std::unique_ptr<Task> make_run_task(const Unit& unit, Activation& activation);
std::unique_ptr<Task> make_queue_task(const Unit& unit, Activation& activation);
std::unique_ptr<Task> make_async_task(const Unit& unit, Activation& activation);
std::unique_ptr<Task> make_receive_task(const Unit& unit, Activation& activation);
std::unique_ptr<Task> make_loop_task(const Unit& unit, Activation& activation);

}  // namespace actorflow
