#pragma once

#include "actors/step/task.hpp"

namespace actorflow {

/// The memory of one step in flight: its slots, and its tasks with their kernels.
struct Frame {
  Tensors slots;
  std::vector<std::unique_ptr<Task>> tasks;
};

/// A plan with the frames of its past steps, which later ones reuse. Thread-safe.
class Executable {
 public:
  explicit Executable(Plan plan) : plan_{std::move(plan)}, uses_team_(plan_.units.size()) {}

  const Plan& plan() const { return plan_; }

  std::unique_ptr<Frame> take_frame();
  /// Drops the tensors that the step left in it.
  void return_frame(std::unique_ptr<Frame> frame);

 private:
  Plan plan_;
  /// For each unit.
  std::vector<std::atomic<bool>> uses_team_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Frame>> spare_frames_;
};

}  // namespace actorflow
