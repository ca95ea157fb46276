#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

Kernel pass_through(const KernelSetup& setup) {
  return [count = setup.outputs().size()](KernelContext& c) {
    for (size_t i = 0; i < count; ++i) c.set_output(i, c.take_input(i));
  };
}

Kernel invalid(const KernelSetup& setup) {
  throw Error{ErrorCode::invalid_argument, setup.attrs().get<std::string>("reason")};
}

}  // namespace

std::vector<KernelDef> basic_kernels() {
  return {
      {"Const", known_outputs},       {"Invalid", invalid},
      {"NoOp", known_outputs},        {"PlaceholderWithDefault", pass_through},
      {"StopGradient", pass_through},
  };
}

}  // namespace actorflow::cpu
