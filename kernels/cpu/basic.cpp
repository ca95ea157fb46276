#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

Kernel pass_through(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { c.set_output(0, c.take_input(0)); };
}

}  // namespace

std::vector<KernelDef> basic_kernels() {
  return {
      {"Const", known_outputs},       {"Identity", pass_through},
      {"NoOp", known_outputs},        {"PlaceholderWithDefault", pass_through},
      {"StopGradient", pass_through},
  };
}

}  // namespace actorflow::cpu
