#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// Watches one instruction for `SessionOptions::check_numerics`.
class NumericsCheck {
 public:
  /// Before the kernel runs, since it may overwrite its inputs.
  NumericsCheck(const Instruction& instruction, const Tensor* slots);
  /// Throws if an output, or a variable that it wrote, holds a NaN or an infinity.
  void require_finite_results() const;

 private:
  void require_finite(const Tensor& tensor, const std::string& name) const;

  const Instruction& instruction_;
  const Tensor* slots_;
  /// An input that held one already: a feed or a constant, since those are not checked.
  std::optional<Edge> source_;
};

}  // namespace actorflow
