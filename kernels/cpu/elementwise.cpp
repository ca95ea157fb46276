#include "kernels/cpu/elementwise.hpp"

#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {
namespace {

int64_t width_of(DType dtype) { return static_cast<int64_t>(size_of(dtype)); }

}  // namespace

Kernel unary_kernel(const KernelSetup& setup, UnaryLoop loop, int64_t cost) {
  return [loop = std::move(loop), cost, in_width = width_of(setup.dtype(0)),
          out_width = width_of(setup.outputs()[0].dtype)](KernelContext& c) {
    const auto* in = static_cast<const std::byte*>(c.input(0).data());
    auto* out = static_cast<std::byte*>(c.allocate_over(0, {0}));
    // Parts are whole vectors, since a vector's tail is computed by other code, which rounds
    // differently.
    constexpr int64_t block = 64;
    const int64_t count = c.input(0).size();
    c.parallel_for((count + block - 1) / block, cost * block, [&](int64_t first, int64_t last) {
      const int64_t begin = first * block;
      loop(in + begin * in_width, out + begin * out_width, std::min(last * block, count) - begin);
    });
  };
}

Kernel binary_kernel(const KernelSetup& setup, BinaryLoop loop, int64_t cost) {
  const Shape& shape = setup.outputs()[0].shape;
  const StridedWalk<3> walk{shape,
                            {broadcast_strides(setup.shape(0), shape),
                             broadcast_strides(setup.shape(1), shape), dense_strides(shape)}};
  return [loop = std::move(loop), cost, walk, in_width = width_of(setup.dtype(0)),
          out_width = width_of(setup.outputs()[0].dtype)](KernelContext& c) {
    const auto* a = static_cast<const std::byte*>(c.input(0).data());
    const auto* b = static_cast<const std::byte*>(c.input(1).data());
    auto* out = static_cast<std::byte*>(c.allocate_over(0, {0, 1}));
    c.parallel_for(walk.count(), cost, [&](int64_t begin, int64_t end) {
      walk.visit(begin, end, [&](const auto& at, int64_t length) {
        loop(a + at[0] * in_width, walk.steps()[0], b + at[1] * in_width, walk.steps()[1],
             out + at[2] * out_width, length);
      });
    });
  };
}

}  // namespace actorflow::cpu
