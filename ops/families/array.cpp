// Ops that rearrange, join and cut tensors.
#include "ops/families/family.hpp"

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

void concat_shape(ShapeContext& c) {
  const size_t count = c.input_count() - 1;
  const DType dtype = common_dtype(c, domain::all, 0, count);
  const auto axis = c.integer(count);
  std::vector<Shape> parts;
  for (size_t i = 0; i < count; ++i) parts.push_back(c.shape(i));
  c.output(dtype, axis ? concatenated(parts, *axis) : Shape::of_rank(c.shape(0).rank()));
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
  const size_t count = g.input_count() - 1;
  std::vector<Output> inputs{g.input(count)};
  for (size_t i = 0; i < count; ++i) inputs.push_back(shape_of(g.input(i)));
  const Operation offsets = add_op("ConcatOffset", inputs).operation();
  for (size_t i = 0; i < count; ++i) {
    g.set(i, [&] { return add_op("Slice", {g.upstream(), offsets.output(i), inputs[i + 1]}); });
  }
}

int64_t axis_of(const Attrs& attrs) { return attrs.get_or<int64_t>("axis", 0); }

void pack_shape(ShapeContext& c) {
  const DType dtype = common_dtype(c, domain::all);
  const Shape part = common_shape(c);
  if (!part.has_rank()) return c.output(dtype, part);
  const int at = Shape::of_rank(part.rank() + 1).index_of(axis_of(c.attrs()));
  const auto count = static_cast<int64_t>(c.input_count());
  c.output(dtype, part.slice(0, at).followed_by({count}).followed_by(part.slice(at, part.rank())));
}

void pack_gradient(GradientContext& g) {
  const Attrs attrs{{"axis", axis_of(g.attrs())}, {"num", static_cast<int64_t>(g.input_count())}};
  const Operation parts = add_op("Unpack", {g.upstream()}, attrs).operation();
  for (size_t i = 0; i < g.input_count(); ++i) g.set(i, [&] { return parts.output(i); });
}

void unpack_shape(ShapeContext& c) {
  constexpr int64_t most_outputs = 1 << 20;
  const Shape& shape = c.shape(0);
  const int64_t axis = axis_of(c.attrs());
  const auto count = c.attrs().get<int64_t>("num");
  require(count >= 0 && count <= most_outputs && (shape[axis] == any || shape[axis] == count),
          "cannot split axis {} of {} into {} parts", axis, shape, count);
  Shape part = shape;
  if (shape.has_rank()) {
    const int at = shape.index_of(axis);
    part = shape.slice(0, at).followed_by(shape.slice(at + 1, shape.rank()));
  }
  for (int64_t i = 0; i < count; ++i) c.output(c.dtype(0), part);
}

void unpack_gradient(GradientContext& g) {
  std::vector<Output> parts;
  for (size_t i = 0; i < g.operation().output_count(); ++i) parts.push_back(g.upstream(i));
  g.set(0, [&] { return stack(parts, axis_of(g.attrs())); });
}

void slice_shape(ShapeContext& c) {
  const Shape rank = Shape::of_rank(merge_shapes(with_rank(c, 1, 1), with_rank(c, 2, 1))[0]);
  const Shape shape = merge_shapes(c.shape(0), rank);
  const auto begin = c.integers(1);
  Shape result = c.sizes(2);
  for (int axis = 0; begin && c.value(2) != nullptr && axis < shape.rank(); ++axis) {
    const int64_t first = (*begin)[axis];
    const bool inside =
        shape[axis] == any ||
        (first <= shape[axis] && result[axis] <= shape[axis] - std::max<int64_t>(first, 0));
    require(first >= 0 && inside, "cannot take {} from {}, starting at [{}]", c.sizes(2), shape,
            fmt::join(*begin, ", "));
    if (result[axis] == any && shape[axis] != any) result.set(axis, shape[axis] - first);
  }
  c.output(c.dtype(0), result);
}

void slice_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output whole = shape_of(g.input(0));
    const Output before = cast(g.input(1), whole.dtype());
    const Output after = whole - before - cast(shape_of(g.output()), whole.dtype());
    return add_op("Pad", {g.upstream(), stack({before, after}, 1)});
  });
}

void pad_shape(ShapeContext& c) {
  const Shape rank = Shape::of_rank(merge_shapes(c.shape(1), {any, 2})[0]);
  Shape shape = merge_shapes(c.shape(0), rank);
  const auto paddings = c.integers(1);
  if (!paddings) return c.output(c.dtype(0), Shape::of_rank(shape.rank()));
  for (int64_t i = 0; i < std::ssize(*paddings); ++i) {
    require((*paddings)[i] >= 0, "a padding cannot be negative");
    shape.set(i / 2, add_sizes(shape[i / 2], (*paddings)[i]));
  }
  c.output(c.dtype(0), shape);
}

void pad_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output before =
        add_op("Unpack", {g.input(1)}, {{"axis", int64_t{1}}, {"num", int64_t{2}}});
    return add_op("Slice", {g.upstream(), before, shape_of(g.input(0))});
  });
}

}  // namespace

std::vector<OpDef> array_ops() {
  return {
      {"ConcatOffset", Arity::at_least(2), concat_offset_shape, no_gradient},
      {"ConcatV2", Arity::at_least(2), concat_shape, concat_gradient},
      {"InvertPermutation", 1, invert_permutation_shape, no_gradient},
      {"Pack", Arity::at_least(1), pack_shape, pack_gradient},
      {"Pad", 2, pad_shape, pad_gradient},
      {"Slice", 3, slice_shape, slice_gradient},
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

Output slice(const Output& x, const std::vector<int64_t>& begin, const std::vector<int64_t>& size) {
  return add_op("Slice", {x, index_list(x, begin), index_list(x, size)});
}

Output pad(const Output& x, const std::vector<std::pair<int64_t, int64_t>>& paddings) {
  std::vector<int64_t> flat;
  for (const auto& [before, after] : paddings) flat.insert(flat.end(), {before, after});
  return add_op("Pad", {x, x.graph().constant(Tensor::of(flat, {std::ssize(paddings), 2}))});
}

}  // namespace actorflow
