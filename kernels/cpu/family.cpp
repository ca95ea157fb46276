#include "kernels/cpu/family.hpp"

#include "kernels/cpu/blocks.hpp"
#include "kernels/invocation.hpp"

namespace actorflow::cpu {
namespace {

using Widen = DType (*)(DType);

bool any_narrow(std::span<const ValueInfo> infos, Widen wider) {
  return std::any_of(infos.begin(), infos.end(),
                     [&](const ValueInfo& info) { return wider(info.dtype) != info.dtype; });
}

std::vector<ValueInfo> widen_types(std::span<const ValueInfo> infos, Widen wider) {
  std::vector<ValueInfo> wide;
  for (const ValueInfo& info : infos) wide.push_back({wider(info.dtype), info.shape});
  return wide;
}

struct WidenedKernel {
  void operator()(KernelContext& c) const {
    detail::Invocation& outer = KernelAccess::invocation(c);
    Tensors inputs;
    std::vector<InputBinding> bindings;
    for (uint32_t i = 0; i < outer.inputs.size(); ++i) {
      inputs.push_back(converted(c, c.input(i), wider(c.input(i).dtype())));
      bindings.push_back({.slot = i, .last_use = true});
    }
    Tensors outputs(output_types.size());
    detail::Invocation inner{outer.device,   inputs.data(), bindings,
                             outputs.data(), output_types,  outer.random};
    KernelContext context{inner};
    kernel(context);
    outer.used_team = outer.used_team || inner.used_team;
    for (size_t port = 0; port < outputs.size(); ++port) {
      c.set_output(port, converted(c, outputs[port], outer.output_types[port].dtype));
    }
  }

  Kernel kernel;
  Widen wider;
  std::vector<ValueInfo> output_types;
};

}  // namespace

Kernel known_outputs(const KernelSetup& setup) {
  Tensors values;
  for (const ValueInfo& output : setup.outputs()) values.push_back(output.value);
  return [values](KernelContext& c) {
    for (size_t port = 0; port < values.size(); ++port) c.set_output(port, values[port]);
  };
}

DType widen_half(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

KernelFactory widened(KernelFactory factory, Widen wider) {
  return [factory = std::move(factory), wider](const KernelSetup& setup) -> Kernel {
    if (!any_narrow(KernelAccess::inputs(setup), wider) && !any_narrow(setup.outputs(), wider)) {
      return factory(setup);
    }
    std::vector<ValueInfo> inputs = widen_types(KernelAccess::inputs(setup), wider);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Tensor& value = KernelAccess::inputs(setup)[i].value;
      if (value.has_value()) inputs[i].value = value.cast(inputs[i].dtype);
    }
    const std::vector<ValueInfo> outputs = widen_types(setup.outputs(), wider);
    const KernelSetup wide{setup.def(), inputs, outputs, setup.threads()};
    Kernel kernel = factory(wide);
    for (const size_t input : wide.consulted()) setup.value(input);
    return WidenedKernel{std::move(kernel), wider, outputs};
  };
}

}  // namespace actorflow::cpu
