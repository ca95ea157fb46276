#pragma once

#include "actors/step/task.hpp"

namespace actorflow {

/// One execution of a block: its slots, and its tasks with their kernels. Each unit finishes
/// exactly once, whether it runs, is dead, fails or is cancelled. Then it can be used again.
class Activation {
 public:
  class Owner {
   public:
    /// For a unit that gives carries, before `ended`.
    virtual void carried(Activation& /*activation*/, const Unit& /*unit*/) {}
    virtual void ended(Activation& activation) = 0;

   protected:
    ~Owner() = default;
  };

  explicit Activation(const Block& block);
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;

  const Scene& scene() const { return scene_; }

  /// It cannot end until `start` has been called too.
  void prepare(Step& step, Owner& owner, uint64_t iteration);
  /// After these three, it may have ended.
  void start();
  void finished(Task& task);
  void arrive(const Loop::Carry& carry, Tensor value);

  /// Drops the tensors that were left in it.
  void clear() { clear_slots(block_, slots_); }

 private:
  bool try_start(Task& task) const;
  void release(size_t tasks);

  const Block& block_;
  Tensors slots_;
  std::vector<std::unique_ptr<Task>> tasks_;
  Scene scene_;
  Owner* owner_ = nullptr;
  /// The tasks that have not finished, and one more until it has started.
  std::atomic<size_t> unfinished_{0};
};

}  // namespace actorflow
