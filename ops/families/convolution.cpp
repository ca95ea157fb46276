// Convolution and pooling.
#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

DType dtype_of_inputs(const NodeView& node, size_t a, size_t b) {
  require(node.dtype(a) == node.dtype(b), "cannot mix {} and {}: cast one of them", node.dtype(a),
          node.dtype(b));
  return require_dtype(node.dtype(a), domain::floating);
}

void conv_shape(ShapeContext& c) {
  c.output(dtype_of_inputs(c, 0, 1),
           Window::of_convolution(c.attrs(), c.shape(0), c.shape(1)).output_shape());
}

void conv_backprop_input_shape(ShapeContext& c) {
  const Shape images = merge_shapes(exact_sizes(c, 0), Shape::of_rank(4));
  merge_shapes(c.shape(2), Window::of_convolution(c.attrs(), images, c.shape(1)).output_shape());
  c.output(dtype_of_inputs(c, 1, 2), images);
}

void conv_backprop_filter_shape(ShapeContext& c) {
  const Shape filter = merge_shapes(exact_sizes(c, 1), Shape::of_rank(4));
  merge_shapes(c.shape(2), Window::of_convolution(c.attrs(), c.shape(0), filter).output_shape());
  c.output(dtype_of_inputs(c, 0, 2), filter);
}

// The three ops are the derivatives of one trilinear form, so each one's gradients are the others.
Output forward(const GradientContext& g, const Output& images, const Output& filter) {
  return add_op("Conv2D", {images, filter}, g.attrs());
}
Output to_images(const GradientContext& g, const Output& like, const Output& filter,
                 const Output& dy) {
  return add_op("Conv2DBackpropInput", {shape_of(like), filter, dy}, g.attrs());
}
Output to_filter(const GradientContext& g, const Output& images, const Output& like,
                 const Output& dy) {
  return add_op("Conv2DBackpropFilter", {images, shape_of(like), dy}, g.attrs());
}

void conv_gradient(GradientContext& g) {
  g.set(0, [&] { return to_images(g, g.input(0), g.input(1), g.upstream()); });
  g.set(1, [&] { return to_filter(g, g.input(0), g.input(1), g.upstream()); });
}

void conv_backprop_input_gradient(GradientContext& g) {
  g.set(1, [&] { return to_filter(g, g.upstream(), g.input(1), g.input(2)); });
  g.set(2, [&] { return forward(g, g.upstream(), g.input(1)); });
}

void conv_backprop_filter_gradient(GradientContext& g) {
  g.set(0, [&] { return to_images(g, g.input(0), g.upstream(), g.input(2)); });
  g.set(2, [&] { return forward(g, g.input(0), g.upstream()); });
}

void pool_shape(ShapeContext& c) {
  c.output(common_dtype(c, domain::floating),
           Window::of_pool(c.attrs(), c.shape(0)).output_shape());
}

void max_pool_grad_shape(ShapeContext& c) {
  merge_shapes(common_shape(c, 1), Window::of_pool(c.attrs(), c.shape(0)).output_shape());
  c.output(common_dtype(c, domain::floating), c.shape(0));
}

void avg_pool_grad_shape(ShapeContext& c) {
  const Shape images = merge_shapes(exact_sizes(c, 0), Shape::of_rank(4));
  merge_shapes(c.shape(1), Window::of_pool(c.attrs(), images).output_shape());
  c.output(common_dtype(c, domain::floating, 1), images);
}

void max_pool_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("MaxPoolGrad", {g.input(0), g.output(), g.upstream()}, g.attrs());
  });
}

void avg_pool_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("AvgPoolGrad", {shape_of(g.input(0)), g.upstream()}, g.attrs()); });
}

void avg_pool_grad_gradient(GradientContext& g) {
  g.set(1, [&] { return add_op("AvgPool", {g.upstream()}, g.attrs()); });
}

Axes spatial(Size2d size) { return {1, size.height, size.width, 1}; }

std::string padding_name(Padding padding) { return padding == Padding::same ? "SAME" : "VALID"; }

Output pool(std::string_view op, const Output& images, const PoolOptions& options) {
  return add_op(op, {images},
                {{"ksize", spatial(options.size)},
                 {"strides", spatial(options.strides.value_or(options.size))},
                 {"padding", padding_name(options.padding)}});
}

}  // namespace

std::vector<OpDef> convolution_ops() {
  return {
      {"AvgPool", 1, pool_shape, avg_pool_gradient},
      {"AvgPoolGrad", 2, avg_pool_grad_shape, avg_pool_grad_gradient},
      {"Conv2D", 2, conv_shape, conv_gradient},
      {"Conv2DBackpropFilter", 3, conv_backprop_filter_shape, conv_backprop_filter_gradient},
      {"Conv2DBackpropInput", 3, conv_backprop_input_shape, conv_backprop_input_gradient},
      {"MaxPool", 1, pool_shape, max_pool_gradient},
      {"MaxPoolGrad", 3, max_pool_grad_shape, Gradient::Kind::refused},
  };
}

Output conv2d(const Output& images, const Output& filter, const ConvOptions& options) {
  return add_op("Conv2D", {images, filter},
                {{"strides", spatial(options.strides)},
                 {"dilations", spatial(options.dilations)},
                 {"padding", padding_name(options.padding)}});
}

Output max_pool(const Output& images, const PoolOptions& options) {
  return pool("MaxPool", images, options);
}
Output avg_pool(const Output& images, const PoolOptions& options) {
  return pool("AvgPool", images, options);
}

}  // namespace actorflow
