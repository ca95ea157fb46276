#include "kernels/evaluate.hpp"

#include "kernels/invocation.hpp"
#include "kernels/kernel_registry.hpp"
#include "schema/fail.hpp"

namespace actorflow {

Tensors evaluate_on_cpu(const NodeDef& def, Tensors inputs, std::shared_ptr<BufferPool> pool) {
  const OpDef* op = find_op(def.op);
  const KernelDef* kernel = find_kernel(def.op, "CPU");
  if (op == nullptr || op->effect != Effect::none || kernel == nullptr || !kernel->factory) {
    fail(ErrorCode::unimplemented, "{} cannot be computed outside a step", def.op);
  }
  std::vector<ValueInfo> given;
  std::vector<InputBinding> bindings;
  for (const Tensor& input : inputs) {
    bindings.push_back({static_cast<uint32_t>(given.size())});
    given.push_back({input.dtype(), input.shape(), input});
  }
  ShapeContext shapes{def, given};
  op->shape_rule(shapes);
  const std::vector<ValueInfo> types = shapes.take_outputs();

  DeviceResources device{1, std::move(pool)};
  Tensors outputs(types.size());
  detail::Invocation invocation{&device, inputs.data(), bindings, outputs.data(), types};
  KernelContext context{invocation};
  kernel->factory(KernelSetup{def, given, types, device.threads})(context);
  return outputs;
}

}  // namespace actorflow
