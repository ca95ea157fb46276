// Maximum and average pools.
#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

/// For the ops that cannot pool along the channels.
Shape pooled_in_space(const NodeView& node, const Shape& images) {
  const Window window = Window::of_pool(node, images);
  require(Shape{window.input_channels}.is_compatible_with({window.output_channels}),
          "its window must be 1 along the channels");
  return window.output_shape();
}

Shape averaged(const NodeView& node, const Shape& images) {
  require(node.attrs().get<std::string>("padding") != "EXPLICIT",
          "an average pool's padding must be SAME or VALID");
  return pooled_in_space(node, images);
}

void max_pool_shape(ShapeContext& c) {
  c.output(require_dtype(c.dtype(0), domain::real), Window::of_pool(c, c.shape(0)).output_shape());
}

void max_pool_grad_shape(ShapeContext& c) {
  merge_shapes(common_shape(c, 1, 3), pooled_in_space(c, c.shape(0)));
  c.output(common_dtype(c, domain::floating, 0, 3), c.shape(0));
}

void max_pool_grad_grad_shape(ShapeContext& c) {
  const Shape pooled = pooled_in_space(c, merge_shapes(c.shape(0), c.shape(2)));
  c.output(common_dtype(c, domain::floating, 0, 3), merge_shapes(c.shape(1), pooled));
}

void avg_pool_shape(ShapeContext& c) {
  c.output(common_dtype(c, domain::floating), averaged(c, c.shape(0)));
}

void avg_pool_grad_shape(ShapeContext& c) {
  const Shape images = merge_shapes(exact_sizes(c, 0), Shape::of_rank(4));
  merge_shapes(c.shape(1), averaged(c, images));
  c.output(common_dtype(c, domain::floating, 1), images);
}

/// Adds `op`, or its second version, with the window of the node that is being differentiated.
Output route(const GradientContext& g, const std::string& op, const Output& maxima) {
  std::vector<Output> inputs{g.input(0), maxima, g.upstream()};
  if (!g.operation().def().op.ends_with("V2")) return add_op(op, inputs, g.attrs());
  inputs.insert(inputs.end(), {g.input(g.input_count() - 2), g.input(g.input_count() - 1)});
  return add_op(op + "V2", inputs, g.attrs());
}

void max_pool_gradient(GradientContext& g) {
  g.set(0, [&] { return route(g, "MaxPoolGrad", g.output()); });
}

// These two move their third input, each the other's way.
void max_pool_grad_gradient(GradientContext& g) {
  g.set(2, [&] { return route(g, "MaxPoolGradGrad", g.input(1)); });
}
void max_pool_grad_grad_gradient(GradientContext& g) {
  g.set(2, [&] { return route(g, "MaxPoolGrad", g.input(1)); });
}

void avg_pool_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("AvgPoolGrad", {shape_of(g.input(0)), g.upstream()}, g.attrs()); });
}

void avg_pool_grad_gradient(GradientContext& g) {
  g.set(1, [&] { return add_op("AvgPool", {g.upstream()}, g.attrs()); });
}

Output pool(std::string_view op, const Output& images, const PoolOptions& options) {
  Attrs attrs = window_attrs(options.strides.value_or(options.size), options.padding,
                             options.margins, options.layout);
  attrs.set("ksize", spatial(options.size, options.layout));
  return add_op(op, {images}, attrs);
}

}  // namespace

std::vector<OpDef> pooling_ops() {
  return {
      {"AvgPool", 1, avg_pool_shape, avg_pool_gradient},
      {"AvgPoolGrad", 2, avg_pool_grad_shape, avg_pool_grad_gradient},
      {"MaxPool", 1, max_pool_shape, max_pool_gradient},
      {"MaxPoolGrad", 3, max_pool_grad_shape, max_pool_grad_gradient},
      {"MaxPoolGradGrad", 3, max_pool_grad_grad_shape, max_pool_grad_grad_gradient},
      {"MaxPoolGradGradV2", 5, max_pool_grad_grad_shape, max_pool_grad_grad_gradient},
      {"MaxPoolGradV2", 5, max_pool_grad_shape, max_pool_grad_gradient},
      {"MaxPoolV2", 3, max_pool_shape, max_pool_gradient},
  };
}

Output max_pool(const Output& images, const PoolOptions& options) {
  return pool("MaxPool", images, options);
}
Output avg_pool(const Output& images, const PoolOptions& options) {
  return pool("AvgPool", images, options);
}

}  // namespace actorflow
