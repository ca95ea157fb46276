#pragma once

#include "actors/step/activation.hpp"

namespace actorflow {

/// A plan with the activations of its past steps, which later ones reuse. Thread-safe.
class Executable {
 public:
  explicit Executable(Plan plan) : plan_{std::move(plan)} {}

  const Plan& plan() const { return plan_; }

  std::unique_ptr<Activation> take_activation();
  /// Drops the tensors that the step left in it.
  void give_back(std::unique_ptr<Activation> activation);

 private:
  Plan plan_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Activation>> spare_;
};

}  // namespace actorflow
