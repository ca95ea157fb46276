#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

/// Registers an op that has the type and the gradient of its input, and adds a node of it.
Output add_new_op(const Output& x,
                  const std::function<void(const std::string&)>& register_its_kernel) {
  static int count = 0;
  const std::string name = "TestOp" + std::to_string(count++);
  register_op({name, 1, [](ShapeContext& c) { c.output(c.dtype(0), c.shape(0)); },
               [](GradientContext& g) { g.set(0, [&] { return g.upstream(); }); }});
  register_its_kernel(name);
  return x.graph().add(name, {x}, {}, "hook").output();
}

}  // namespace

Output with_hook(const Output& x, std::function<void()> hook) {
  const Kernel kernel = [hook = std::move(hook)](KernelContext& c) {
    hook();
    c.set_output(0, c.take_input(0));
  };
  return add_new_op(x, [&](const std::string& name) {
    register_kernel(name, [kernel](const KernelSetup&) { return Kernel{kernel}; });
  });
}

Output with_async_kernel(const Output& x, AsyncKernel kernel) {
  return add_new_op(x, [&](const std::string& name) {
    register_async_kernel(name,
                          [kernel = std::move(kernel)](const KernelSetup&) { return kernel; });
  });
}

}  // namespace actorflow::test
