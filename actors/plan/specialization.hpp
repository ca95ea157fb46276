#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// An instruction made ready for one set of input shapes: its shape rule has accepted them, and its
/// kernel is built for them.
struct Specialization {
  /// For the tensors that are in `slots` now.
  Specialization(const Instruction& instruction, const Tensor* slots, int threads);
  bool fits(const Instruction& instruction, const Tensor* slots) const;

  std::vector<Shape> input_shapes;
  /// The inputs whose elements mattered too, and what they were.
  std::vector<std::pair<size_t, Tensor>> input_values;
  std::vector<ValueInfo> outputs;
  Kernel kernel;
  AsyncKernel async_kernel;
};

/// The few that an instruction used last, so that a short last batch costs nothing twice.
class SpecializationCache {
 public:
  /// Valid until the next call.
  Specialization& find(const Instruction& instruction, const Tensor* slots, int threads);

 private:
  /// Most recent first.
  std::vector<std::unique_ptr<Specialization>> entries_;
};

}  // namespace actorflow
