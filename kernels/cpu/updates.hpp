// An optimizer's arithmetic, for the kernels that apply it or try it out.
#pragma once

#include <actorflow/kernel.hpp>

#include <array>

namespace actorflow::cpu {

struct UpdateOperands {
  /// The variable, then its slots.
  std::array<void*, 4> state{};
  const void* gradient = nullptr;
  /// In the order of the op's inputs.
  std::array<double, 6> scalars{};
  bool flag = false;
};

/// Where some elements begin in the state, and where those of the gradient for them do.
struct UpdateRun {
  int64_t at;
  int64_t from;
};

/// Updates `count` elements for each run, in their order.
using UpdateLoop = void (*)(const UpdateOperands&, std::span<const UpdateRun> runs, int64_t count);

/// A rule, such as "Adam", with where a node's inputs have its operands.
struct NodeUpdate {
  NodeUpdate(const KernelSetup& setup, std::string_view rule);

  /// All but the state.
  UpdateOperands operands(KernelContext& c) const;

  void apply(const UpdateOperands& operands, UpdateRun run, int64_t count) const {
    loop(operands, {&run, 1}, count);
  }

  UpdateLoop loop = nullptr;
  /// The first inputs are the state.
  size_t state_count = 0;
  /// Any indices or keys come next.
  size_t gradient_input = 0;
  bool flag = false;
  std::vector<size_t> scalar_inputs;
};

}  // namespace actorflow::cpu
