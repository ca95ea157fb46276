// Ops that reduce a tensor along axes.
#include <numeric>

#include "ops/families/family.hpp"
#include "ops/node.hpp"

namespace actorflow {
namespace {

bool keeps_dims(const Attrs& attrs) { return attrs.get_or("keep_dims", false); }

Shape reduced(const Shape& shape, const Axes& axes, bool keep_dims) {
  if (!shape.has_rank()) return shape;
  std::array<bool, Shape::max_rank> gone{};
  for (const int64_t axis : axes) gone[shape.index_of(axis)] = true;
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
  require_dtype(c.dtype(0), domain::real);
  const auto axis = c.integer(1);
  require(!axis || c.shape(0)[*axis] != 0, "the axis of {} is empty", c.shape(0));
  c.output(require_dtype(c.attrs().get_or("output_type", DType::int64), domain::index),
           axis ? reduced(c.shape(0), {*axis}, false) : Shape::unknown());
}

/// `y`, in the shape of the reduction's output, made to broadcast against its input.
Output with_reduced_axes(const GradientContext& g, Output y) {
  if (keeps_dims(g.attrs()) || g.output().shape().rank() == 0) return y;
  const Output x = g.input(0);
  const Tensor& known = edge_of(g.input(1)).info().value;
  if (!known.has_value() || !x.shape().has_rank()) {
    return reshape(y, shape_of(add_op("Sum", {x, g.input(1)}, {{"keep_dims", true}})));
  }
  const Axes axes = known.cast(DType::int64).to_vector<int64_t>();
  for (int axis = 0; axis < x.shape().rank(); ++axis) {
    const auto is_this = [&](int64_t listed) { return x.shape().index_of(listed) == axis; };
    if (std::any_of(axes.begin(), axes.end(), is_this)) y = expand_dims(y, axis);
  }
  return y;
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
      {"ArgMax", 2, position_shape, no_gradient},
      {"ArgMin", 2, position_shape, no_gradient},
      {"Max", 2, reduction(domain::real), extreme_gradient},
      {"Mean", 2, reduction(domain::numeric), mean_gradient},
      {"Min", 2, reduction(domain::real), extreme_gradient},
      {"Sum", 2, reduction(domain::numeric), sum_gradient},
  };
}

Output sum(const Output& x) { return reduce_all("Sum", x); }
Output mean(const Output& x) { return reduce_all("Mean", x); }
Output max(const Output& x) { return reduce_all("Max", x); }
Output min(const Output& x) { return reduce_all("Min", x); }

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

Output argmax(const Output& x, int64_t axis) {
  return add_op("ArgMax", {x, index_scalar(x, axis)});
}
Output argmin(const Output& x, int64_t axis) {
  return add_op("ArgMin", {x, index_scalar(x, axis)});
}

}  // namespace actorflow
