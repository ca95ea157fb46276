#include "kernels/cpu/rows.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

Kernel transpose(const KernelSetup& setup) {
  const Strides dense = dense_strides(setup.shape(0));
  const std::vector<int64_t> order = *setup.integers(1);
  StridedCopy::Place from;
  for (size_t axis = 0; axis < order.size(); ++axis) from.strides[axis] = dense[order[axis]];
  return reading_block(setup, from);
}

Kernel reverse(const KernelSetup& setup) {
  const Shape& shape = setup.shape(0);
  const std::vector<int64_t> axes = *setup.integers(1);
  StridedCopy::Place from = StridedCopy::within(shape);
  for (const int64_t axis : axes) {
    int64_t& stride = from.strides[shape.index_of(axis)];
    from.offset += (shape[axis] - 1) * stride;
    stride = -stride;
  }
  return reading_block(setup, from);
}

/// Calls `visit(part, place)` for the consecutive parts of `whole` with these sizes along `axis`.
template <class Visit>
void for_each_part(const Shape& whole, int64_t axis, const std::vector<int64_t>& sizes,
                   const Visit& visit) {
  Strides begin{};
  for (const int64_t size : sizes) {
    Shape part = whole;
    part.set(axis, size);
    visit(part, StridedCopy::within(whole, begin));
    begin[whole.index_of(axis)] += size;
  }
}

/// Joins the inputs from `first` on.
Kernel join(const KernelSetup& setup, size_t first, int64_t axis,
            const std::vector<int64_t>& sizes) {
  const ValueInfo& whole = setup.outputs()[0];
  if (sizes.size() == 1 && first == 0) return reshaping(setup);
  std::vector<StridedCopy> copies;
  for_each_part(whole.shape, axis, sizes, [&](const Shape& part, const StridedCopy::Place& to) {
    copies.emplace_back(whole.dtype, part, StridedCopy::within(part), to);
  });
  return [copies = std::move(copies), first](KernelContext& c) {
    void* out = c.allocate(0);
    for (size_t i = 0; i < copies.size(); ++i) copies[i](c, c.input(first + i).data(), out);
  };
}

/// The axis is the input before the parts, or else the one after them.
template <size_t First>
Kernel concat(const KernelSetup& setup) {
  std::vector<int64_t> sizes(setup.input_count() - 1);
  const int64_t axis = *setup.integer(First == 0 ? sizes.size() : 0);
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = setup.shape(First + i)[axis];
  return join(setup, First, axis, sizes);
}

Kernel pack(const KernelSetup& setup) {
  return join(setup, 0, setup.attrs().get_or<int64_t>("axis", 0),
              std::vector<int64_t>(setup.input_count(), 1));
}

Kernel cut(const KernelSetup& setup, size_t input, int64_t axis,
           const std::vector<int64_t>& sizes) {
  std::vector<BlockReader> readers;
  for_each_part(setup.shape(input), axis, sizes,
                [&](const Shape& part, const StridedCopy::Place& from) {
                  const ValueInfo& result = setup.outputs()[readers.size()];
                  readers.emplace_back(result.dtype, part, from, result.shape);
                });
  return [readers = std::move(readers), input](KernelContext& c) {
    const Tensor whole = c.take_input(input);
    for (size_t i = 0; i < readers.size(); ++i) c.set_output(i, readers[i](c, whole));
  };
}

template <size_t Whole, size_t Axis>
Kernel split(const KernelSetup& setup) {
  const int64_t axis = *setup.integer(Axis);
  std::vector<int64_t> sizes;
  for (const ValueInfo& part : setup.outputs()) sizes.push_back(part.shape[axis]);
  return cut(setup, Whole, axis, sizes);
}

Kernel unpack(const KernelSetup& setup) {
  return cut(setup, 0, setup.attrs().get_or<int64_t>("axis", 0),
             std::vector<int64_t>(setup.outputs().size(), 1));
}

/// One axis at a time, innermost first, so that the later and larger passes copy long rows.
Kernel tile(const KernelSetup& setup) {
  const Shape& from = setup.shape(0);
  const Shape& to = setup.outputs()[0].shape;
  std::vector<BlockReader> passes;
  for (int axis = from.rank() - 1; axis >= 0; --axis) {
    if (from[axis] == to[axis]) continue;
    const int64_t row = from[axis] * extent(to, axis + 1, to.rank());
    const Shape block{extent(from, 0, axis), to[axis] / from[axis], row};
    passes.emplace_back(setup.dtype(0), block, StridedCopy::Place{{row, 0, 1}},
                        from.slice(0, axis).followed_by(to.slice(axis, to.rank())));
  }
  return [passes = std::move(passes)](KernelContext& c) {
    Tensor x = c.take_input(0);
    for (const BlockReader& pass : passes) x = pass(c, x);
    c.set_output(0, std::move(x));
  };
}

Kernel reverse_sequence(const KernelSetup& setup) {
  const Shape& shape = setup.shape(0);
  const auto sequence = static_cast<int>(setup.attrs().get<int64_t>("seq_dim"));
  const auto batch = static_cast<int>(setup.attrs().get_or<int64_t>("batch_dim", 0));
  const Shape leading = shape.slice(0, std::max(sequence, batch) + 1);
  const RowLayout layout{.rows = leading.element_count(),
                         .width = extent(shape, leading.rank(), shape.rank())};
  return [=, strides = dense_strides(leading)](KernelContext& c) {
    const IndexInput input{c, 1};
    const RowNumbers lengths = input.below(shape[sequence] + 1, "length");
    const IndexList rows{c, layout.rows};
    for (int64_t row = 0; row < layout.rows; ++row) {
      const int64_t length = lengths[row / strides[batch] % shape[batch]];
      const int64_t step = row / strides[sequence] % shape[sequence];
      rows[row] = step < length ? row + (length - 1 - 2 * step) * strides[sequence] : row;
    }
    c.set_output(0, gather_rows(c, c.input(0), layout, rows.all(), shape));
  };
}

Kernel band_part(const KernelSetup& setup) {
  const int64_t height = setup.shape(0)[-2];
  const int64_t width = setup.shape(0)[-1];
  const int64_t below = *setup.integer(1) < 0 ? height : *setup.integer(1);
  const int64_t above = *setup.integer(2) < 0 ? width : *setup.integer(2);
  return [=](KernelContext& c) {
    const Tensor& x = c.input(0);
    Tensor result = zeros(c, x.dtype(), x.shape());
    void* out = result.mutable_data();
    c.parallel_for(x.size() / width, width, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t first = std::clamp<int64_t>(row % height - below, 0, width);
        const int64_t last = std::min(row % height + above + 1, width);
        copy_elements(x.dtype(), advance(x.data(), x.dtype(), row * width + first),
                      advance(out, x.dtype(), row * width + first), last - first);
      }
    });
    c.set_output(0, std::move(result));
  };
}

}  // namespace

std::vector<KernelDef> array_kernels() {
  return {
      {"Concat", concat<1>},
      {"ConcatOffset", known_outputs},
      {"ConcatV2", concat<0>},
      {"InvertPermutation", known_outputs},
      {"MatrixBandPart", unless_empty(band_part)},
      {"Pack", pack},
      {"ReverseSequence", unless_empty(reverse_sequence)},
      {"ReverseV2", reverse},
      {"Split", split<1, 0>},
      {"SplitV", split<0, 2>},
      {"Tile", unless_empty(tile)},
      {"Transpose", transpose},
      {"Unpack", unpack},
  };
}

}  // namespace actorflow::cpu
