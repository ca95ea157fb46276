#include "kernels/cpu/elementwise.hpp"

namespace actorflow::cpu {
namespace {

int64_t width_of(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

}  // namespace

void UnaryKernel::operator()(KernelContext& c) const {
  const Tensor& input = c.input(0);
  const auto* in = static_cast<const std::byte*>(input.data());
  auto* out = static_cast<std::byte*>(c.allocate_over(0, {0}));
  if (input.size() == 1) return loop(in, out, 1);
  c.parallel_for(input.size(), cost, [&](int64_t begin, int64_t end) {
    loop(in + begin * in_width, out + begin * out_width, end - begin);
  });
}

void BinaryKernel::operator()(KernelContext& c) const {
  const auto* a = static_cast<const std::byte*>(c.input(0).data());
  const auto* b = static_cast<const std::byte*>(c.input(1).data());
  auto* out = static_cast<std::byte*>(c.allocate_over(0, {0, 1}));
  if (walk.count() == 1) return loop(a, 0, b, 1, out, 1);
  c.parallel_for(walk.count(), cost, [&](int64_t begin, int64_t end) {
    walk.visit(begin, end, [&](const auto& at, int64_t length) {
      loop(a + at[0] * in_width, walk.steps()[0], b + at[1] * in_width, walk.steps()[1],
           out + at[2] * out_width, length);
    });
  });
}

Kernel unary_kernel(const KernelSetup& setup, UnaryLoop loop, int64_t cost) {
  return UnaryKernel{std::move(loop), cost, width_of(setup.dtype(0)),
                     width_of(setup.outputs()[0].dtype)};
}

Kernel binary_kernel(const KernelSetup& setup, BinaryLoop loop, int64_t cost) {
  const Shape& shape = setup.outputs()[0].shape;
  const StridedWalk<3> walk{shape,
                            {broadcast_strides(setup.shape(0), shape),
                             broadcast_strides(setup.shape(1), shape), dense_strides(shape)}};
  return BinaryKernel{std::move(loop), cost, width_of(setup.dtype(0)),
                      width_of(setup.outputs()[0].dtype), walk};
}

}  // namespace actorflow::cpu
