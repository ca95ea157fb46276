// Ops that cut a block out of a tensor, or put one into a larger tensor.
#include "ops/slicing.hpp"

#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

/// Declares the output, and what it holds if the input is a list of sizes.
void output_slice(ShapeContext& c, const Slicing& slicing, bool begin_is_known) {
  std::optional<KnownList> taken;
  const auto list = known_list(c, 0);
  if (list && begin_is_known && slicing.block.rank() == 1 && slicing.block.is_known()) {
    taken.emplace();
    for (int64_t i = 0; i < slicing.block[0]; ++i) {
      taken->push_back((*list)[slicing.begin[0] + i * slicing.step[0]]);
    }
  }
  c.output(with_known_list(c.dtype(0), slicing.result, taken));
}

void slice_shape(ShapeContext& c) {
  require_dtype(c.dtype(1), domain::index);
  const Shape rank = Shape::of_rank(merge_shapes(with_rank(c, 1, 1), with_rank(c, 2, 1))[0]);
  const Shape shape = merge_shapes(c.shape(0), rank);
  const Shape size = merge_shapes(c.sizes(2), Shape::of_rank(shape.rank()));
  if (c.value(2) == nullptr) return c.output(c.dtype(0), size);
  const Tensor* begin = size.is_known() ? peek(c, 1) : c.value(1);
  output_slice(c, plain_slicing(shape, begin, size), begin != nullptr);
}

void slice_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output whole = shape_of(g.input(0));
    const Output before = cast(g.input(1), whole.dtype());
    const Output after = whole - before - cast(shape_of(g.upstream()), whole.dtype());
    return add_op("Pad", {g.upstream(), stack({before, after}, 1)});
  });
}

/// What inputs 1 to 3 take from a tensor of this shape; nothing if too little is known.
std::optional<Slicing> strided_slicing(const ShapeContext& c, const Shape& whole) {
  for (const size_t input : {1, 2, 3}) {
    require_dtype(c.dtype(input), domain::index);
    with_rank(c, input, 1);
  }
  const int64_t count = common_shape(c, 1, 4)[0];
  if (count == any) return std::nullopt;
  const SliceMasks masks{c.attrs(), count};
  if (!whole.has_rank()) return std::nullopt;
  const auto bound = [&](size_t input) {
    return masks.has_bounded_interval() ? c.value(input) : peek(c, input);
  };
  return masks.apply(whole, {bound(1), bound(2), c.value(3)});
}

void strided_slice_shape(ShapeContext& c) {
  const auto slicing = strided_slicing(c, c.shape(0));
  if (!slicing) return c.output(c.dtype(0), Shape::unknown());
  output_slice(c, *slicing, peek(c, 1) != nullptr);
}

void strided_slice_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output sizes = cast(shape_of(g.input(0)), g.input(1).dtype());
    return add_op("StridedSliceGrad", {sizes, g.input(1), g.input(2), g.input(3), g.upstream()},
                  op_attrs(g));
  });
}

void strided_slice_grad_shape(ShapeContext& c) {
  const Shape whole = exact_sizes(c, 0);
  if (const auto slicing = strided_slicing(c, whole)) merge_shapes(slicing->result, c.shape(4));
  c.output(c.dtype(4), whole);
}

void strided_slice_grad_gradient(GradientContext& g) {
  g.set(4, [&] {
    return add_op("StridedSlice", {g.upstream(), g.input(1), g.input(2), g.input(3)}, op_attrs(g));
  });
}

/// The first input's shape, with the sizes that `resize(size, before, after)` gives.
template <class Resize>
Shape with_paddings(const ShapeContext& c, const Resize& resize) {
  const Shape rank = Shape::of_rank(merge_shapes(c.shape(1), {any, 2})[0]);
  Shape shape = merge_shapes(c.shape(0), rank);
  const auto paddings = c.integers(1);
  if (!paddings) return Shape::of_rank(shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t before = (*paddings)[2 * axis];
    const int64_t after = (*paddings)[2 * axis + 1];
    require(before >= 0 && after >= 0, "a padding cannot be negative");
    shape.set(axis, resize(shape[axis], before, after));
  }
  return shape;
}

int64_t padded_size(int64_t size, int64_t before, int64_t after) {
  return add_sizes(size, add_sizes(before, after));
}

void pad_shape(ShapeContext& c) {
  if (c.input_count() == 3) {
    with_rank(c, 2, 0);
    require(c.dtype(2) == c.dtype(0), "cannot pad {} with {}", c.dtype(0), c.dtype(2));
  }
  c.output(c.dtype(0), with_paddings(c, padded_size));
}

void pad_gradient(GradientContext& g) {
  const Output before = strided_slice(g.input(1), {Interval{}, 0});
  const Output inside = add_op("Slice", {g.upstream(), before, shape_of(g.input(0))});
  g.set(0, [&] { return inside; });
  if (g.input_count() == 3) g.set(2, [&] { return sum(g.upstream()) - sum(inside); });
}

/// How many elements at an edge the mirror image leaves out.
int64_t mirror_offset(const Attrs& attrs) {
  const auto& mode = attrs.get<std::string>("mode");
  require(mode == "REFLECT" || mode == "SYMMETRIC", "the mode must be REFLECT or SYMMETRIC, not {}",
          mode);
  return mode == "REFLECT" ? 1 : 0;
}

void require_mirror_fits(int64_t size, int64_t padding, int64_t offset) {
  require(padding == 0 || padding <= size - offset, "cannot mirror {} elements of an axis of {}",
          padding, size);
}

void mirror_pad_shape(ShapeContext& c) {
  const int64_t offset = mirror_offset(c.attrs());
  c.output(c.dtype(0), with_paddings(c, [offset](int64_t size, int64_t before, int64_t after) {
             if (size != any) require_mirror_fits(size, std::max(before, after), offset);
             return padded_size(size, before, after);
           }));
}

void mirror_pad_grad_shape(ShapeContext& c) {
  const int64_t offset = mirror_offset(c.attrs());
  c.output(require_dtype(c.dtype(0), domain::numeric),
           with_paddings(c, [offset](int64_t size, int64_t before, int64_t after) {
             if (size == any) return any;
             const int64_t inside = size - add_sizes(before, after);
             require_mirror_fits(inside, std::max(before, after), offset);
             return inside;
           }));
}

Gradient mirror_gradient(const char* transposed) {
  return [transposed](GradientContext& g) {
    g.set(0, [&] { return add_op(transposed, {g.upstream(), g.input(1)}, op_attrs(g)); });
  };
}

Output paddings_beside(const Output& x, const Paddings& paddings) {
  std::vector<int64_t> flat;
  for (const auto& [before, after] : paddings) flat.insert(flat.end(), {before, after});
  return x.graph().constant(Tensor::of(flat, {std::ssize(paddings), 2}));
}

/// The inputs and attributes of a `StridedSlice`.
struct SliceArguments {
  void add(const Subscript& subscript) {
    const int64_t bit = int64_t{1} << begin.size();
    Interval interval{0, 0};
    if (const auto* given = std::get_if<Interval>(&subscript)) {
      interval = *given;
      if (!interval.begin) masks["begin_mask"] |= bit;
      if (!interval.end) masks["end_mask"] |= bit;
    } else if (std::holds_alternative<NewAxis>(subscript)) {
      masks["new_axis_mask"] |= bit;
    } else if (std::holds_alternative<Ellipsis>(subscript)) {
      masks["ellipsis_mask"] |= bit;
    } else {
      masks["shrink_axis_mask"] |= bit;
      if (const auto* position = std::get_if<int64_t>(&subscript)) interval.begin = *position;
    }
    begin.push_back(interval.begin.value_or(0));
    end.push_back(interval.end.value_or(0));
    strides.push_back(interval.step);
  }

  std::vector<int64_t> begin, end, strides;
  std::map<std::string, int64_t> masks;
};

/// The list `begin`, with the subscripts that are outputs in their places.
Output begin_list(Graph graph, const std::vector<int64_t>& begin,
                  const std::vector<Subscript>& subscripts) {
  const auto is_output = [](const Subscript& one) { return std::holds_alternative<Output>(one); };
  if (std::none_of(subscripts.begin(), subscripts.end(), is_output)) {
    return graph.constant(Tensor::of(begin));
  }
  std::vector<Output> entries(begin.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto* position = std::get_if<Output>(&subscripts[i]);
    if (position != nullptr) require_dtype(position->dtype(), domain::integer);
    entries[i] = position != nullptr ? cast(*position, DType::int64) : graph.constant(begin[i]);
  }
  return stack(entries);
}

}  // namespace

std::vector<OpDef> slicing_ops() {
  return {
      {"MirrorPad", 2, mirror_pad_shape, mirror_gradient("MirrorPadGrad")},
      {"MirrorPadGrad", 2, mirror_pad_grad_shape, mirror_gradient("MirrorPad")},
      {"Pad", 2, pad_shape, pad_gradient},
      {"PadV2", 3, pad_shape, pad_gradient},
      {"Slice", 3, slice_shape, slice_gradient},
      {"StridedSlice", 4, strided_slice_shape, strided_slice_gradient},
      {"StridedSliceGrad", 5, strided_slice_grad_shape, strided_slice_grad_gradient},
  };
}

Output slice(const Output& x, const std::vector<int64_t>& begin, const std::vector<int64_t>& size) {
  return add_op("Slice", {x, index_list(x, begin), index_list(x, size)});
}

Output strided_slice(const Output& x, const std::vector<Subscript>& subscripts) {
  require(subscripts.size() < 32, "strided_slice() takes at most 31 subscripts");
  SliceArguments arguments;
  for (const Subscript& subscript : subscripts) arguments.add(subscript);
  Attrs attrs;
  for (const auto& [name, mask] : arguments.masks) attrs.set(name, mask);
  Graph graph = x.graph();
  return add_op(
      "StridedSlice",
      {x, begin_list(graph, arguments.begin, subscripts), graph.constant(Tensor::of(arguments.end)),
       graph.constant(Tensor::of(arguments.strides))},
      attrs);
}

Output pad(const Output& x, const Paddings& paddings) {
  return add_op("Pad", {x, paddings_beside(x, paddings)});
}

Output pad(const Output& x, const Paddings& paddings, const Operand& value) {
  return add_op("PadV2", {x, paddings_beside(x, paddings), value.like(x)});
}

Output mirror_pad(const Output& x, const Paddings& paddings, Mirror mode) {
  return add_op("MirrorPad", {x, paddings_beside(x, paddings)},
                {{"mode", std::string{mode == Mirror::reflect ? "REFLECT" : "SYMMETRIC"}}});
}

}  // namespace actorflow
