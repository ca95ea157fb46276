#pragma once

#include "actors/plan/plan.hpp"
#include "actors/plan/recent.hpp"

namespace actorflow {

/// An instruction made ready for one set of input shapes: its shape rule has accepted them, and its
/// kernel is built for them.
struct Specialization {
  /// For the tensors that are in `slots` now.
  Specialization(const Instruction& instruction, const Tensor* slots,
                 const DeviceResources& device);
  /// For tensors that need not exist.
  Specialization(const Instruction& instruction, std::span<const ValueInfo> inputs,
                 const DeviceResources& device);
  bool fits(std::span<const InputBinding> inputs, const Tensor* slots) const;

  std::vector<Shape> input_shapes;
  /// The inputs whose elements mattered too, and what they were.
  std::vector<std::pair<size_t, Tensor>> input_values;
  std::vector<ValueInfo> outputs;
  Kernel kernel;
  AsyncKernel async_kernel;
  /// The instruction's, unless these shapes are left to the host.
  Site site = Site::host;

 private:
  /// Returns false if the accelerator has no kernel for these shapes.
  bool build_at(const Instruction& instruction, std::span<const ValueInfo> inputs,
                const DeviceResources& device);
  void build(const Instruction& instruction, std::span<const ValueInfo> inputs,
             const DeviceResources& device);
};

/// Lets a unit's small ops that are alike have one kernel between them, so that a long run of them
/// stays in the processor's cache.
class SharedSpecializations {
 public:
  std::shared_ptr<Specialization> find_or_make(const Instruction& instruction, const Tensor* slots,
                                               const DeviceResources& device);

 private:
  struct Entry {
    const Node* node;
    std::shared_ptr<Specialization> ready;
  };

  std::unordered_map<const KernelDef*, Recent<Entry, 8>> by_kernel_;
};

/// The few that an instruction used last, so that a short last batch costs nothing twice.
using SpecializationCache = Recent<std::shared_ptr<Specialization>, 4>;

}  // namespace actorflow
