#include "actors/step/fused_run.hpp"

#include "actors/plan/specialization.hpp"

namespace actorflow {

FusedRun::FusedRun(std::span<const Instruction> instructions)
    : fusion_{*instructions[0].fusion},
      instructions_{instructions},
      results_(fusion_.parts.size()) {}

bool FusedRun::fits(const Variant& variant, const Tensor* slots) const {
  for (size_t i = 0; i < fusion_.inputs.size(); ++i) {
    if (slots[fusion_.inputs[i].slot].shape() != variant.input_shapes[i]) return false;
  }
  return std::ranges::all_of(variant.values, [&](const auto& entry) {
    return on_host(slots[entry.first]) == entry.second;
  });
}

/// Leaves a variant without a kernel if its shapes do not suit.
class FusedRun::Builder {
 public:
  Builder(const Fusion& fusion, const DeviceResources& device, Variant& variant)
      : fusion_{fusion}, device_{device}, variant_{variant} {}

  void build(std::span<const Instruction> instructions, const Tensor* slots) && {
    for (const InputBinding& input : fusion_.inputs) {
      const Tensor& tensor = slots[input.slot];
      values_.push_back({tensor.dtype(), tensor.shape(), tensor});
      variant_.input_shapes.push_back(tensor.shape());
    }
    for (size_t i = 0; parts_.size() < fusion_.parts.size(); ++i) {
      if (!add(instructions[i])) return;
    }
    values_.resize(fusion_.inputs.size());
    variant_.kernel = device_.accelerator
                          ? device_.accelerator->fuse(parts_, values_, variant_.results)
                          : fuse_kernels(parts_, variant_.input_shapes, variant_.results[0]);
  }

 private:
  bool add(const Instruction& instruction) {
    std::span<const uint32_t> operands = fusion_.parts[parts_.size()].operands;
    const std::optional<Specialization> ready = specialize(instruction, operands);
    if (!ready) return false;
    const FusionRole role = fusion_role(*instruction.node);
    std::optional<Pieces> pieces = Pieces{};
    if (role != FusionRole::head && role != FusionRole::element_wise) {
      operands = role == FusionRole::split ? operands.last(1) : operands.first(operands.size() - 1);
      pieces = pieces_of(role, values_[operands[0]].shape, ready->outputs);
    }
    for (int64_t port = 0; pieces && port < std::ssize(ready->outputs); ++port) {
      variant_.results.push_back(values_.emplace_back(ready->outputs[port]));
      parts_.push_back({&instruction.node->def, role, ready->kernel, operands,
                        fusion_.parts[parts_.size()].is_kept, *pieces, port});
    }
    const auto is_alike = [&](uint32_t value) {
      return values_[value].shape == variant_.results[0].shape;
    };
    return pieces && (role == FusionRole::join ? std::ranges::all_of(operands, is_alike)
                                               : is_alike(values_.size() - 1));
  }

  std::optional<Specialization> specialize(const Instruction& instruction,
                                           std::span<const uint32_t> operands) {
    std::vector<ValueInfo> given;
    for (const uint32_t operand : operands) given.push_back(values_[operand]);
    std::optional<Specialization> ready;
    try {
      ready.emplace(instruction, given, device_);
    } catch (const Error&) {
      // The part reports it, when it is run by itself. Other sizes or axes may do.
      for (size_t i = 0; i < given.size(); ++i) {
        if (is_integer(given[i].dtype))
          variant_.values.emplace_back(instruction.inputs[i].slot, on_host(given[i].value).clone());
      }
      return std::nullopt;
    }
    for (const auto& [input, value] : ready->input_values) {
      if (!value.has_value()) return std::nullopt;
      variant_.values.emplace_back(instruction.inputs[input].slot, value);
    }
    // What stays on the host beside an accelerator is too small to gain.
    if (device_.accelerator && ready->site != Site::accelerator) return std::nullopt;
    return ready;
  }

  const Fusion& fusion_;
  const DeviceResources& device_;
  Variant& variant_;
  /// The inputs, and then the results so far.
  std::vector<ValueInfo> values_;
  std::vector<FusedPart> parts_;
};

bool FusedRun::compute(detail::Invocation& invocation) {
  Tensor* slots = invocation.slots;
  const auto is_live = [&](uint32_t slot) { return slots[slot].has_value(); };
  if (!std::ranges::all_of(fusion_.guards, is_live)) return false;

  const Variant* known = variants_.find([&](const Variant& one) { return fits(one, slots); });
  if (known == nullptr) {
    Variant fresh;
    Builder{fusion_, *invocation.device, fresh}.build(instructions_, slots);
    known = &variants_.add(std::move(fresh));
  }
  const Variant& variant = *known;
  if (!variant.kernel) return false;

  invocation.inputs = fusion_.inputs;
  invocation.outputs = results_.data();
  invocation.output_types = variant.results;
  KernelContext context{invocation};
  try {
    variant.kernel(context);
  } catch (...) {
    for (Tensor& result : results_) result.reset();
    throw;
  }
  for (size_t i = 0; i < results_.size(); ++i) {
    if (results_[i].has_value()) slots[fusion_.parts[i].slot] = std::move(results_[i]);
  }
  return true;
}

}  // namespace actorflow
