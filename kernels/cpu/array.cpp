#include "kernels/cpu/family.hpp"
#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {
namespace {

/// The first output is one block of the first input.
Kernel gather_block(const KernelSetup& setup, const StridedCopy::Place& from) {
  const Shape& shape = setup.outputs()[0].shape;
  const StridedCopy copy{setup.dtype(0), shape, from, StridedCopy::within(shape)};
  return [copy](KernelContext& c) { copy(c, c.input(0).data(), c.allocate(0)); };
}

Kernel transpose(const KernelSetup& setup) {
  const Strides dense = dense_strides(setup.shape(0));
  const std::vector<int64_t> order = *setup.integers(1);
  StridedCopy::Place from;
  for (size_t axis = 0; axis < order.size(); ++axis) from.strides[axis] = dense[order[axis]];
  return gather_block(setup, from);
}

Kernel slice(const KernelSetup& setup) {
  const std::vector<int64_t> list = *setup.integers(1);
  Strides begin{};
  std::copy(list.begin(), list.end(), begin.begin());
  return gather_block(setup, StridedCopy::within(setup.shape(0), begin));
}

Kernel pad(const KernelSetup& setup) {
  const std::vector<int64_t> paddings = *setup.integers(1);
  Strides begin{};
  for (size_t axis = 0; axis < paddings.size() / 2; ++axis) begin[axis] = paddings[2 * axis];
  const DType dtype = setup.dtype(0);
  const Shape& padded = setup.outputs()[0].shape;
  const StridedCopy copy{dtype, setup.shape(0), StridedCopy::within(setup.shape(0)),
                         StridedCopy::within(padded, begin)};
  return [copy, clear = filling(dtype, padded), zero = Tensor{dtype, {}}](KernelContext& c) {
    void* out = c.allocate(0);
    clear(c, zero.data(), out);
    copy(c, c.input(0).data(), out);
  };
}

enum class Direction { join, split };

/// The copies between `whole` and its consecutive parts along `axis`, which have these sizes.
std::vector<StridedCopy> part_copies(const ValueInfo& whole, int64_t axis,
                                     const std::vector<int64_t>& sizes, Direction direction) {
  std::vector<StridedCopy> copies;
  Strides begin{};
  for (const int64_t size : sizes) {
    Shape part = whole.shape;
    part.set(axis, size);
    StridedCopy::Place from = StridedCopy::within(part);
    StridedCopy::Place to = StridedCopy::within(whole.shape, begin);
    if (direction == Direction::split) std::swap(from, to);
    copies.emplace_back(whole.dtype, part, from, to);
    begin[whole.shape.index_of(axis)] += size;
  }
  return copies;
}

Kernel join(const KernelSetup& setup, int64_t axis, const std::vector<int64_t>& sizes) {
  return
      [copies = part_copies(setup.outputs()[0], axis, sizes, Direction::join)](KernelContext& c) {
        void* out = c.allocate(0);
        for (size_t i = 0; i < copies.size(); ++i) copies[i](c, c.input(i).data(), out);
      };
}

Kernel concat(const KernelSetup& setup) {
  const size_t count = setup.input_count() - 1;
  const int64_t axis = *setup.integer(count);
  std::vector<int64_t> sizes;
  for (size_t i = 0; i < count; ++i) sizes.push_back(setup.shape(i)[axis]);
  return join(setup, axis, sizes);
}

Kernel pack(const KernelSetup& setup) {
  return join(setup, setup.attrs().get_or<int64_t>("axis", 0),
              std::vector<int64_t>(setup.input_count(), 1));
}

Kernel unpack(const KernelSetup& setup) {
  const auto copies =
      part_copies({setup.dtype(0), setup.shape(0)}, setup.attrs().get_or<int64_t>("axis", 0),
                  std::vector<int64_t>(setup.outputs().size(), 1), Direction::split);
  return [copies](KernelContext& c) {
    for (size_t i = 0; i < copies.size(); ++i) copies[i](c, c.input(0).data(), c.allocate(i));
  };
}

}  // namespace

std::vector<KernelDef> array_kernels() {
  return {
      {"ConcatOffset", known_outputs},
      {"ConcatV2", concat},
      {"InvertPermutation", known_outputs},
      {"Pack", pack},
      {"Pad", pad},
      {"Slice", slice},
      {"Transpose", transpose},
      {"Unpack", unpack},
  };
}

}  // namespace actorflow::cpu
