// A slice is worked out in each run, since in a loop its position changes while its shape stays.
#include "ops/slicing.hpp"

#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

StridedCopy::Place place_of(const Slicing& slicing, const Shape& whole) {
  StridedCopy::Place place = StridedCopy::within(whole, slicing.begin);
  for (int axis = 0; axis < whole.rank(); ++axis) place.strides[axis] *= slicing.step[axis];
  return place;
}

void output_slice(KernelContext& c, const Slicing& slicing) {
  const Tensor whole = c.take_input(0);
  const BlockReader read{whole.dtype(), slicing.block, place_of(slicing, whole.shape()),
                         slicing.result};
  c.set_output(0, read(c, whole));
}

Kernel slice(const KernelSetup& setup) {
  return [size = setup.outputs()[0].shape](KernelContext& c) {
    output_slice(c, plain_slicing(c.input(0).shape(), &c.input(1), size));
  };
}

SliceMasks masks_of(const KernelSetup& setup) { return {setup.attrs(), setup.shape(1)[0]}; }

SliceMasks::Lists lists_of(const KernelContext& c) {
  return {&c.input(1), &c.input(2), &c.input(3)};
}

Kernel strided_slice(const KernelSetup& setup) {
  return [masks = masks_of(setup)](KernelContext& c) {
    output_slice(c, masks.apply(c.input(0).shape(), lists_of(c)));
  };
}

Kernel strided_slice_grad(const KernelSetup& setup) {
  return [masks = masks_of(setup), shape = setup.outputs()[0].shape](KernelContext& c) {
    const Slicing slicing = masks.apply(shape, lists_of(c));
    const Tensor& part = c.input(4);
    Tensor whole = zeros(c, part.dtype(), shape);
    const StridedCopy copy{part.dtype(), slicing.block, StridedCopy::within(slicing.block),
                           place_of(slicing, shape)};
    copy(c, part.data(), whole.mutable_data());
    c.set_output(0, std::move(whole));
  };
}

/// The padding before each axis.
Strides leading_paddings(const KernelSetup& setup) {
  const std::vector<int64_t> paddings = *setup.integers(1);
  Strides before{};
  for (size_t axis = 0; axis < paddings.size() / 2; ++axis) before[axis] = paddings[2 * axis];
  return before;
}

Kernel pad(const KernelSetup& setup) {
  const Shape& inner = setup.shape(0);
  const Shape& padded = setup.outputs()[0].shape;
  if (inner == padded) return reshaping(setup);
  const StridedCopy copy{setup.dtype(0), inner, StridedCopy::within(inner),
                         StridedCopy::within(padded, leading_paddings(setup))};
  return [copy, padded, has_value = setup.input_count() == 3](KernelContext& c) {
    Tensor result =
        has_value ? filled(c, padded, c.input(2)) : zeros(c, c.input(0).dtype(), padded);
    copy(c, c.input(0).data(), result.mutable_data());
    c.set_output(0, std::move(result));
  };
}

/// Where the elements of a mirrored tensor come from.
struct MirrorImage {
  MirrorImage(const KernelSetup& setup, const Shape& inner, const Shape& padded)
      : inner{inner},
        padded{padded},
        before{leading_paddings(setup)},
        repeats_edge{setup.attrs().get<std::string>("mode") == "SYMMETRIC"} {}

  /// For each position along `axis` in so many blocks, the row that it shows.
  IndexList sources(KernelContext& c, int axis, int64_t blocks) const {
    const int64_t size = inner[axis];
    const int64_t length = padded[axis];
    const int64_t edge = repeats_edge ? 1 : 0;
    IndexList rows{c, blocks * length};
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at = i - before[axis];
      rows[i] = at < 0 ? -at - edge : std::min(at, 2 * (size - 1) + edge - at);
    }
    for (int64_t i = length; i < blocks * length; ++i) rows[i] = rows[i - length] + size;
    return rows;
  }

  Shape inner;
  Shape padded;
  Strides before;
  bool repeats_edge;
};

Kernel mirror_pad(const KernelSetup& setup) {
  return [image = MirrorImage{setup, setup.shape(0), setup.outputs()[0].shape}](KernelContext& c) {
    Tensor x = c.take_input(0);
    for (int axis = image.inner.rank() - 1; axis >= 0; --axis) {
      if (image.inner[axis] == image.padded[axis]) continue;
      Shape wider = x.shape();
      wider.set(axis, image.padded[axis]);
      x = gather_rows(c, x, RowLayout::along(x.shape(), axis), image.sources(c, axis, 1).all(),
                      wider);
    }
    c.set_output(0, std::move(x));
  };
}

Kernel mirror_pad_grad(const KernelSetup& setup) {
  return [image = MirrorImage{setup, setup.outputs()[0].shape, setup.shape(0)}](KernelContext& c) {
    Tensor x = c.take_input(0);
    for (int axis = 0; axis < image.inner.rank(); ++axis) {
      if (image.inner[axis] == image.padded[axis]) continue;
      Shape narrower = x.shape();
      narrower.set(axis, image.inner[axis]);
      Tensor folded = zeros(c, x.dtype(), narrower);
      fold_rows(c, Fold::sum, x, image.sources(c, axis, extent(narrower, 0, axis)).all(), folded);
      x = std::move(folded);
    }
    c.set_output(0, std::move(x));
  };
}

}  // namespace

std::vector<KernelDef> slicing_kernels() {
  return {
      {"MirrorPad", unless_empty(mirror_pad)},
      {"MirrorPadGrad", unless_empty(widened(mirror_pad_grad, widen_small))},
      {"Pad", pad},
      {"PadV2", pad},
      {"Slice", slice},
      {"StridedSlice", strided_slice},
      {"StridedSliceGrad", strided_slice_grad},
  };
}

}  // namespace actorflow::cpu
