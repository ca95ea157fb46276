// Ops that reduce a tensor along axes.
#include <numeric>

#include "ops/families/family.hpp"
#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

bool keeps_dims(const Attrs& attrs) { return attrs.get_or("keep_dims", false); }

Shape reduced(const Shape& shape, const Axes& axes, bool keep_dims) {
  if (!shape.has_rank()) return shape;
  std::array<bool, Shape::max_rank> gone{};
  for (const int64_t axis : axes) {
    require(!std::exchange(gone[shape.index_of(axis)], true), "axis {} is listed twice", axis);
  }
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!gone[axis] || keep_dims) result.push_back(gone[axis] ? 1 : shape[axis]);
  }
  return result;
}

ShapeRule reduction(Domain domain) {
  return [domain](ShapeContext& c) {
    require(c.shape(1).rank() <= 1, "the axes must be a list, not {}", c.shape(1));
    const bool keep_dims = keeps_dims(c.attrs());
    const auto axes = c.integers(1);
    c.output(require_dtype(c.dtype(0), domain),
             axes ? reduced(c.shape(0), *axes, keep_dims)
                  : Shape::of_rank(keep_dims ? c.shape(0).rank() : -1));
  };
}

void position_shape(ShapeContext& c) {
  if (c.dtype(0) != DType::boolean) require_dtype(c.dtype(0), domain::real);
  const auto axis = c.integer(1);
  require(!axis || c.shape(0)[*axis] != 0, "the axis of {} is empty", c.shape(0));
  c.output(require_dtype(c.attrs().get_or("output_type", DType::int64), domain::integer),
           axis ? reduced(c.shape(0), {*axis}, false) : Shape::unknown());
}

void cumulative_shape(ShapeContext& c) {
  const auto axis = c.integer(1);
  if (axis && c.shape(0).has_rank()) c.shape(0).index_of(*axis);
  c.output(require_dtype(c.dtype(0), domain::numeric), c.shape(0));
}

/// The reduction's axes as an int32 list, counted from the front.
Output axes_from_front(const GradientContext& g) {
  return floor_mod(cast(reshape(g.input(1), {any}), DType::int32), rank_of(g.input(0)));
}

/// The reduction's axes in an order in which they can be put back one by one, if one is known.
std::optional<Axes> axes_to_restore(const GradientContext& g) {
  auto axes = constant_integers(g.input(1));
  if (!axes || axes->empty()) return axes;
  if (const Shape& shape = g.input(0).shape(); shape.has_rank()) {
    for (int64_t& axis : *axes) axis = shape.index_of(axis);
  }
  std::sort(axes->begin(), axes->end());
  if (axes->back() < 0) std::reverse(axes->begin(), axes->end());
  return (axes->front() < 0) == (axes->back() < 0) ? axes : std::nullopt;
}

/// `y`, in the shape of the reduction's output, made to broadcast against its input.
Output with_reduced_axes(const GradientContext& g, Output y) {
  if (keeps_dims(g.attrs()) || g.output().shape().rank() == 0) return y;
  if (const auto axes = axes_to_restore(g)) {
    for (const int64_t axis : *axes) y = expand_dims(y, axis);
    return y;
  }
  const Output axes = axes_from_front(g);
  return reshape(y, with_updates(shape_of(g.input(0)), expand_dims(axes, 1), ones_like(axes)));
}

Output spread(const GradientContext& g, const Output& y) {
  return broadcast_to(with_reduced_axes(g, y), shape_of(g.input(0)));
}

void sum_gradient(GradientContext& g) {
  g.set(0, [&] { return spread(g, g.upstream()); });
}

void mean_gradient(GradientContext& g) {
  g.set(0, [&] {
    const auto count = [](const Output& x) { return cast(size_of(x), DType::float64); };
    const Output share = divide_no_nan(count(g.output()), count(g.input(0)));
    return spread(g, g.upstream() * cast(share, g.output().dtype()));
  });
}

/// Ties share the gradient equally.
void extreme_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output x = g.input(0);
    const Output chosen = cast(equal(x, with_reduced_axes(g, g.output())), x.dtype());
    const Output ties = add_op("Sum", {chosen, g.input(1)}, {{"keep_dims", true}});
    return chosen * (with_reduced_axes(g, g.upstream()) / ties);
  });
}

/// Multiplies what comes before each element by what comes after it, since dividing the product by
/// the element would fail at zero.
void product_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output x = g.input(0);
    const Output axes = axes_from_front(g);
    const Output kept = list_difference(range(0, rank_of(x)), axes).values;
    const Output order = concat({axes, kept}, 0);
    const Output moved = add_op("Transpose", {x, order});
    const auto count = [&](const Output& some) { return product(gather(shape_of(x), some)); };
    const Output columns = reshape(moved, stack({count(axes), count(kept)}));
    const Output others = cumprod(columns, 0, {.exclusive = true}) *
                          cumprod(columns, 0, {.exclusive = true, .reverse = true});
    const Output back = add_op("InvertPermutation", {order});
    const Output slopes = add_op("Transpose", {reshape(others, shape_of(moved)), back});
    return reshape(slopes * with_reduced_axes(g, g.upstream()), shape_of(x));
  });
}

/// The running sum of `x` in the direction opposite to the node's.
Output sum_backwards(const GradientContext& g, const Output& x) {
  return add_op("Cumsum", {x, g.input(1)},
                {{"exclusive", g.attrs().get_or("exclusive", false)},
                 {"reverse", !g.attrs().get_or("reverse", false)}});
}

void cumsum_gradient(GradientContext& g) {
  g.set(0, [&] { return sum_backwards(g, g.upstream()); });
}

/// As in TensorFlow, an element that is zero gets none.
void cumprod_gradient(GradientContext& g) {
  g.set(0, [&] { return divide_no_nan(sum_backwards(g, g.upstream() * g.output()), g.input(0)); });
}

Output accumulate(std::string_view op, const Output& x, int64_t axis,
                  const CumulativeOptions& options) {
  return add_op(op, {x, index_scalar(x, axis)},
                {{"exclusive", options.exclusive}, {"reverse", options.reverse}});
}

Output reduce(std::string_view op, const Output& x, const Axes& axes, bool keep_dims) {
  return add_op(op, {x, index_list(x, axes)}, {{"keep_dims", keep_dims}});
}

Output reduce_all(std::string_view op, const Output& x) {
  if (!x.shape().has_rank()) return reduce(op, reshape(x, {any}), {0}, false);
  Axes axes(x.shape().rank());
  std::iota(axes.begin(), axes.end(), 0);
  return reduce(op, x, axes, false);
}

}  // namespace

std::vector<OpDef> reduce_ops() {
  return {
      {"All", 2, reduction(domain::boolean), no_gradient},
      {"Any", 2, reduction(domain::boolean), no_gradient},
      {"ArgMax", 2, position_shape, no_gradient},
      {"ArgMin", 2, position_shape, no_gradient},
      {"Cumprod", 2, cumulative_shape, cumprod_gradient},
      {"Cumsum", 2, cumulative_shape, cumsum_gradient},
      {"Max", 2, reduction(domain::real), extreme_gradient},
      {"Mean", 2, reduction(domain::numeric), mean_gradient},
      {"Min", 2, reduction(domain::real), extreme_gradient},
      {"Prod", 2, reduction(domain::numeric), product_gradient},
      {"Sum", 2, reduction(domain::numeric), sum_gradient},
  };
}

Output sum(const Output& x) { return reduce_all("Sum", x); }
Output mean(const Output& x) { return reduce_all("Mean", x); }
Output max(const Output& x) { return reduce_all("Max", x); }
Output min(const Output& x) { return reduce_all("Min", x); }
Output product(const Output& x) { return reduce_all("Prod", x); }
Output all_true(const Output& x) { return reduce_all("All", x); }
Output any_true(const Output& x) { return reduce_all("Any", x); }

Output sum(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Sum", x, axes, keep_dims);
}
Output mean(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Mean", x, axes, keep_dims);
}
Output max(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Max", x, axes, keep_dims);
}
Output min(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Min", x, axes, keep_dims);
}
Output product(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Prod", x, axes, keep_dims);
}
Output all_true(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("All", x, axes, keep_dims);
}
Output any_true(const Output& x, const Axes& axes, bool keep_dims) {
  return reduce("Any", x, axes, keep_dims);
}

Output cumsum(const Output& x, int64_t axis, const CumulativeOptions& options) {
  return accumulate("Cumsum", x, axis, options);
}
Output cumprod(const Output& x, int64_t axis, const CumulativeOptions& options) {
  return accumulate("Cumprod", x, axis, options);
}

Output argmax(const Output& x, int64_t axis) {
  return add_op("ArgMax", {x, index_scalar(x, axis)});
}
Output argmin(const Output& x, int64_t axis) {
  return add_op("ArgMin", {x, index_scalar(x, axis)});
}

}  // namespace actorflow
