// Ops that rearrange, repeat, join and split tensors.
#include "ops/families/family.hpp"
#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

void require_permutation(const Axes& order) {
  Axes sorted = order;
  std::sort(sorted.begin(), sorted.end());
  for (int64_t i = 0; i < std::ssize(sorted); ++i) {
    require(sorted[i] == i, "[{}] is not a permutation", fmt::join(order, ", "));
  }
}

void transpose_shape(ShapeContext& c) {
  const int64_t rank = with_rank(c, 1, 1)[0];
  const auto order = c.integers(1);
  if (!order) return c.output(c.dtype(0), Shape::of_rank(c.shape(0).rank()));
  require_permutation(*order);
  const Shape shape = with_rank(c, 0, Shape::of_rank(rank).rank());
  Shape result;
  for (const int64_t axis : *order) result.push_back(shape[axis]);
  c.output(c.dtype(0), result);
}

void transpose_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("Transpose", {g.upstream(), add_op("InvertPermutation", {g.input(1)})});
  });
}

void invert_permutation_shape(ShapeContext& c) {
  ValueInfo info{c.dtype(0), with_rank(c, 0, 1)};
  if (const auto order = c.integers(0)) {
    require_permutation(*order);
    Axes inverse(order->size());
    for (int64_t i = 0; i < std::ssize(inverse); ++i) inverse[(*order)[i]] = i;
    info.value = Tensor::of(inverse).cast(info.dtype);
  }
  c.output(info);
}

/// The shape of `parts` joined along `axis`.
Shape concatenated(const std::vector<Shape>& parts, int64_t axis) {
  Shape result = Shape::unknown();
  int64_t total = 0;
  for (const Shape& part : parts) {
    total = add_sizes(total, part[axis]);
    Shape others = part;
    others.set(axis, any);
    require(result.is_compatible_with(others), "cannot join {} and {} along axis {}", parts[0],
            part, axis);
    result = *result.merge(others);
  }
  result.set(axis, total);
  return result;
}

/// The lists that the inputs from `first` up to `last` hold, one after another.
std::optional<KnownList> joined_lists(const NodeView& node, size_t first, size_t last) {
  KnownList joined;
  for (size_t i = first; i < last; ++i) {
    const auto part = known_list(node, i);
    if (!part || joined.size() > Shape::max_rank) return std::nullopt;
    joined.insert(joined.end(), part->begin(), part->end());
  }
  return joined;
}

/// The axis is the last input, or for `Concat` the first.
struct ConcatInputs {
  ConcatInputs(const NodeDef& def, size_t count)
      : first{def.op == "Concat" ? 1U : 0U}, last{first + count - 1}, axis{first == 0 ? last : 0} {}
  size_t first, last, axis;
};

void concat_shape(ShapeContext& c) {
  const ConcatInputs at{c.def(), c.input_count()};
  const DType dtype = common_dtype(c, domain::all, at.first, at.last);
  const auto axis = c.integer(at.axis);
  if (!axis) return c.output(dtype, Shape::of_rank(c.shape(at.first).rank()));
  std::vector<Shape> parts;
  for (size_t i = at.first; i < at.last; ++i) parts.push_back(c.shape(i));
  c.output(with_known_list(dtype, concatenated(parts, *axis), joined_lists(c, at.first, at.last)));
}

void concat_offset_shape(ShapeContext& c) {
  const DType dtype = common_dtype(c, domain::index, 1);
  const auto axis = c.integer(0);
  std::vector<Shape> parts;
  for (size_t i = 1; i < c.input_count(); ++i) parts.push_back(exact_sizes(c, i));
  const bool known = axis && concatenated(parts, *axis).is_known();
  int64_t offset = 0;
  for (const Shape& part : parts) {
    ValueInfo info{dtype, {part.has_rank() ? part.rank() : any}};
    if (known) {
      Axes begin(part.rank());
      begin[part.index_of(*axis)] = std::exchange(offset, offset + part[*axis]);
      info.value = Tensor::of(begin).cast(dtype);
    }
    c.output(info);
  }
}

void concat_gradient(GradientContext& g) {
  const ConcatInputs at{g.operation().def(), g.input_count()};
  std::vector<Output> inputs{g.input(at.axis)};
  for (size_t i = at.first; i < at.last; ++i) inputs.push_back(shape_of(g.input(i)));
  const Operation offsets = add_op("ConcatOffset", inputs).operation();
  for (size_t i = 0; i + 1 < inputs.size(); ++i) {
    g.set(at.first + i, [&] {
      return add_op("Slice", {g.upstream(), offsets.output(i), inputs[i + 1]});
    });
  }
}

int64_t axis_of(const Attrs& attrs) { return attrs.get_or<int64_t>("axis", 0); }

void pack_shape(ShapeContext& c) {
  const DType dtype = common_dtype(c, domain::all);
  const size_t count = c.input_count();
  const Shape shape = with_axis(common_shape(c), axis_of(c.attrs()), static_cast<int64_t>(count));
  c.output(with_known_list(dtype, shape, joined_lists(c, 0, count)));
}

void pack_gradient(GradientContext& g) {
  const Attrs attrs{{"axis", axis_of(g.attrs())}, {"num", static_cast<int64_t>(g.input_count())}};
  const Operation parts = add_op("Unpack", {g.upstream()}, attrs).operation();
  for (size_t i = 0; i < g.input_count(); ++i) g.set(i, [&] { return parts.output(i); });
}

void unpack_shape(ShapeContext& c) {
  const Shape& shape = c.shape(0);
  const int64_t axis = axis_of(c.attrs());
  const int64_t count = output_count(c.attrs(), "num", 0);
  require(shape[axis] == any || shape[axis] == count, "cannot split axis {} of {} into {} parts",
          axis, shape, count);
  const auto list = known_list(c, 0);
  for (int64_t i = 0; i < count; ++i) {
    c.output(with_known_list(c.dtype(0), without_axis(shape, axis),
                             list ? std::optional{KnownList{(*list)[i]}} : std::nullopt));
  }
}

void unpack_gradient(GradientContext& g) {
  g.set(0, [&] { return stack(all_upstream(g), axis_of(g.attrs())); });
}

/// `whole` with this size along the axis, as far as that is known.
Shape part_of(Shape whole, std::optional<int64_t> axis, int64_t size) {
  if (!axis) return Shape::of_rank(whole.rank());
  whole.set(*axis, size);
  return whole;
}

void split_shape(ShapeContext& c) {
  const int64_t count = output_count(c.attrs(), "num_split", 1);
  const auto axis = c.integer(0);
  const int64_t total = axis ? c.shape(1)[*axis] : any;
  require(total == any || total % count == 0, "cannot split axis {} of {} into {} equal parts",
          axis.value_or(0), c.shape(1), count);
  const Shape part = part_of(c.shape(1), axis, total == any ? any : total / count);
  for (int64_t i = 0; i < count; ++i) c.output(c.dtype(1), part);
}

/// Works out the size that is -1, if `total` is known.
void complete_sizes(Axes& sizes, int64_t total) {
  const auto open = std::count(sizes.begin(), sizes.end(), any);
  int64_t given = 0;
  for (const int64_t size : sizes) {
    require(size >= any && open <= 1, "one size may be -1, but the sizes are [{}]",
            fmt::join(sizes, ", "));
    if (size != any) given = add_sizes(given, size);
  }
  if (total == any) return;
  require(open == 0 ? given == total : given <= total, "cannot split {} into [{}]", total,
          fmt::join(sizes, ", "));
  std::replace(sizes.begin(), sizes.end(), any, total - given);
}

void split_v_shape(ShapeContext& c) {
  const int64_t count = output_count(c.attrs(), "num_split", 1);
  require(c.shape(1).is_compatible_with({count}), "it needs {} sizes, not {}", count, c.shape(1));
  const auto axis = c.integer(2);
  auto sizes = c.integers(1);
  if (sizes) complete_sizes(*sizes, axis ? c.shape(0)[*axis] : any);
  for (int64_t i = 0; i < count; ++i) {
    c.output(c.dtype(0), part_of(c.shape(0), axis, sizes ? (*sizes)[i] : any));
  }
}

Gradient split_gradient(size_t whole, size_t axis) {
  return [whole, axis](GradientContext& g) {
    g.set(whole, [&] {
      std::vector<Output> inputs = all_upstream(g);
      inputs.push_back(g.input(axis));
      return add_op("ConcatV2", inputs);
    });
  };
}

void tile_shape(ShapeContext& c) {
  with_rank(c, 1, 1);
  const Shape multiples = exact_sizes(c, 1);
  const auto shape = c.shape(0).merge(Shape::of_rank(multiples.rank()));
  require(shape.has_value(), "cannot tile {} by {}: it needs a multiple for each axis", c.shape(0),
          multiples);
  Shape result = *shape;
  for (int axis = 0; axis < result.rank(); ++axis) {
    result.set(axis, Shape{result[axis], multiples[axis]}.element_count());
  }
  c.output(c.dtype(0), result);
}

void tile_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output sizes = shape_of(g.input(0));
    const int rank = g.output().shape().rank();
    if (rank < 0 || 2 * rank > Shape::max_rank) {
      return sum_to_positions(g.upstream(), tile(positions(sizes), g.input(1)), sizes, sizes);
    }
    // Each axis becomes two: the copy, and the position within it.
    const Output paired = reshape(stack({cast(g.input(1), sizes.dtype()), sizes}, 1), {any});
    Axes copies;
    for (int64_t axis = 0; axis < rank; ++axis) copies.push_back(2 * axis);
    return reshape(sum(reshape(g.upstream(), paired), copies), sizes);
  });
}

void reverse_shape(ShapeContext& c) {
  with_rank(c, 1, 1);
  const Shape& shape = c.shape(0);
  if (const auto axes = c.integers(1); axes && shape.has_rank()) {
    std::array<bool, Shape::max_rank> listed{};
    for (const int64_t axis : *axes) {
      require(!std::exchange(listed[shape.index_of(axis)], true), "axis {} is listed twice", axis);
    }
  }
  c.output(c.dtype(0), shape);
}

void reverse_sequence_shape(ShapeContext& c) {
  require_dtype(c.dtype(1), domain::index);
  const auto sequence = c.attrs().get<int64_t>("seq_dim");
  const auto batch = c.attrs().get_or<int64_t>("batch_dim", 0);
  require(sequence >= 0 && batch >= 0 && sequence != batch,
          "the sequence and the batch need two axes, counted from the front, not {} and {}",
          sequence, batch);
  const Shape& shape = c.shape(0);
  if (shape.has_rank()) shape.index_of(sequence);
  require(c.shape(1).is_compatible_with({shape[batch]}),
          "lengths of shape {} do not fit axis {} of {}", c.shape(1), batch, shape);
  c.output(c.dtype(0), shape);
}

void band_part_shape(ShapeContext& c) {
  const Shape& shape = c.shape(0);
  require(!shape.has_rank() || shape.rank() >= 2, "it takes matrices, not {}", shape);
  for (const int side : {0, 1}) {
    const int64_t diagonals = c.integer(1 + side).value_or(0);
    require(shape[side - 2] == any || diagonals <= shape[side - 2], "{} has no {} diagonals", shape,
            diagonals);
  }
  c.output(c.dtype(0), shape);
}

/// For an op that is its own transpose.
void same_op_gradient(GradientContext& g) {
  g.set(0, [&] {
    std::vector<Output> inputs{g.upstream()};
    for (size_t i = 1; i < g.input_count(); ++i) inputs.push_back(g.input(i));
    return add_op(g.operation().def().op, inputs, op_attrs(g));
  });
}

}  // namespace

std::vector<OpDef> array_ops() {
  return {
      {"Concat", Arity::at_least(2), concat_shape, concat_gradient},
      {"ConcatOffset", Arity::at_least(2), concat_offset_shape, no_gradient},
      {"ConcatV2", Arity::at_least(2), concat_shape, concat_gradient},
      {"InvertPermutation", 1, invert_permutation_shape, no_gradient},
      {"MatrixBandPart", 3, band_part_shape, same_op_gradient},
      {"Pack", Arity::at_least(1), pack_shape, pack_gradient},
      {"ReverseSequence", 2, reverse_sequence_shape, same_op_gradient},
      {"ReverseV2", 2, reverse_shape, same_op_gradient},
      {"Split", 2, split_shape, split_gradient(1, 0)},
      {"SplitV", 3, split_v_shape, split_gradient(0, 2)},
      {"Tile", 2, tile_shape, tile_gradient},
      {"Transpose", 2, transpose_shape, transpose_gradient},
      {"Unpack", 1, unpack_shape, unpack_gradient},
  };
}

Output transpose(const Output& x, const std::vector<int64_t>& order) {
  return add_op("Transpose", {x, index_list(x, order)});
}

Output concat(const std::vector<Output>& parts, int64_t axis) {
  std::vector<Output> inputs = parts;
  if (!parts.empty()) inputs.push_back(index_scalar(parts.front(), axis));
  return add_op("ConcatV2", inputs);
}

Output stack(const std::vector<Output>& parts, int64_t axis) {
  return add_op("Pack", parts, {{"axis", axis}});
}

std::vector<Output> unstack(const Output& x, int64_t axis) {
  require(x.shape()[axis] != any, "cannot unstack \"{}\": the size of axis {} is unknown", x.name(),
          axis);
  return x.graph().add("Unpack", {x}, {{"axis", axis}, {"num", x.shape()[axis]}}).outputs();
}

std::vector<Output> split(const Output& x, int64_t count, int64_t axis) {
  return x.graph().add("Split", {index_scalar(x, axis), x}, {{"num_split", count}}).outputs();
}

std::vector<Output> split_into(const Output& x, const std::vector<int64_t>& sizes, int64_t axis) {
  const std::vector inputs{x, index_list(x, sizes), index_scalar(x, axis)};
  return x.graph().add("SplitV", inputs, {{"num_split", std::ssize(sizes)}}).outputs();
}

Output tile(const Output& x, const std::vector<int64_t>& multiples) {
  return tile(x, index_list(x, multiples));
}
Output tile(const Output& x, const Output& multiples) { return add_op("Tile", {x, multiples}); }

Output reverse(const Output& x, const std::vector<int64_t>& axes) {
  return add_op("ReverseV2", {x, index_list(x, axes)});
}

Output reverse_sequence(const Output& x, const Output& lengths, int64_t sequence_axis,
                        int64_t batch_axis) {
  return add_op("ReverseSequence", {x, lengths},
                {{"seq_dim", sequence_axis}, {"batch_dim", batch_axis}});
}

Output band_part(const Output& x, int64_t below, int64_t above) {
  return add_op("MatrixBandPart", {x, x.graph().constant(below), x.graph().constant(above)});
}

}  // namespace actorflow
