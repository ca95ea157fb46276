#pragma once

#include "actors/plan/plan.hpp"
#include "actors/plan/recent.hpp"
#include "kernels/fusion.hpp"

namespace actorflow {

/// Computes one fusion, and keeps its kernels for the few sets of shapes that it saw last.
class FusedRun {
 public:
  /// The first of `instructions` begins the fusion.
  explicit FusedRun(std::span<const Instruction> instructions);

  /// Fills the slots of the results that are kept. Returns false, having done nothing, if the parts
  /// must run one by one: some are dead, or wrong, or the shapes do not suit. Of `invocation`, it
  /// needs the device, the slots and the loop's entry.
  bool compute(detail::Invocation& invocation);

 private:
  struct Variant {
    std::vector<Shape> input_shapes;
    /// The slots whose elements mattered too, and what they were.
    std::vector<std::pair<uint32_t, Tensor>> values;
    std::vector<ValueInfo> results;
    Kernel kernel;
  };
  class Builder;

  bool fits(const Variant& variant, const Tensor* slots) const;

  const Fusion& fusion_;
  std::span<const Instruction> instructions_;
  Recent<Variant, 4> variants_;
  Tensors results_;
};

}  // namespace actorflow
