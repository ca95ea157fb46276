// Convolutions: whole, grouped and depthwise.
#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

constexpr Domain convolvable{"floating-point or int32",
                             [](DType d) { return is_floating(d) || d == DType::int32; }};

DType dtype_of_inputs(const NodeView& node, size_t a, size_t b) {
  require(node.dtype(a) == node.dtype(b), "cannot mix {} and {}: cast one of them", node.dtype(a),
          node.dtype(b));
  return require_dtype(node.dtype(a), convolvable);
}

void conv_shape(ShapeContext& c) {
  c.output(dtype_of_inputs(c, 0, 1),
           Window::of_convolution(c.def(), c.shape(0), c.shape(1)).output_shape());
}

/// The first input lists all four sizes, or only the height and the width.
Shape wanted_images(const NodeView& node) {
  const Shape sizes = exact_sizes(node, 0);
  if (sizes.rank() != 2) return merge_shapes(sizes, Shape::of_rank(4));
  return ImageShape{node.shape(2)[0], sizes[0], sizes[1], node.shape(1)[2]}.shape(
      has_channels_first(node.attrs()));
}

void conv_backprop_input_shape(ShapeContext& c) {
  const Shape images = wanted_images(c);
  merge_shapes(c.shape(2), Window::of_convolution(c.def(), images, c.shape(1)).output_shape());
  c.output(dtype_of_inputs(c, 1, 2), images);
}

void conv_backprop_filter_shape(ShapeContext& c) {
  const Shape filter = merge_shapes(exact_sizes(c, 1), Shape::of_rank(4));
  merge_shapes(c.shape(2), Window::of_convolution(c.def(), c.shape(0), filter).output_shape());
  c.output(dtype_of_inputs(c, 0, 2), filter);
}

// The three ops are the derivatives of one trilinear form, so each one's gradients are the others.
std::string sibling(const GradientContext& g, std::string_view suffix = {}) {
  const std::string& op = g.operation().def().op;
  return op.substr(0, op.find("Backprop")).append(suffix);
}
Output forward(const GradientContext& g, const Output& images, const Output& filter) {
  return add_op(sibling(g), {images, filter}, g.attrs());
}
Output to_images(const GradientContext& g, const Output& like, const Output& filter,
                 const Output& dy) {
  return add_op(sibling(g, "BackpropInput"), {shape_of(like), filter, dy}, g.attrs());
}
Output to_filter(const GradientContext& g, const Output& images, const Output& like,
                 const Output& dy) {
  return add_op(sibling(g, "BackpropFilter"), {images, shape_of(like), dy}, g.attrs());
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

Attrs attrs_of(const ConvOptions& options) {
  Attrs attrs = window_attrs(options.strides, options.padding, options.margins, options.layout);
  attrs.set("dilations", spatial(options.dilations, options.layout));
  return attrs;
}

}  // namespace

std::vector<OpDef> convolution_ops() {
  std::vector<OpDef> ops;
  for (const std::string name : {"Conv2D", "DepthwiseConv2dNative"}) {
    ops.push_back({name, 2, conv_shape, conv_gradient});
    ops.push_back(
        {name + "BackpropFilter", 3, conv_backprop_filter_shape, conv_backprop_filter_gradient});
    ops.push_back(
        {name + "BackpropInput", 3, conv_backprop_input_shape, conv_backprop_input_gradient});
  }
  return ops;
}

Output conv2d(const Output& images, const Output& filter, const ConvOptions& options) {
  return add_op("Conv2D", {images, filter}, attrs_of(options));
}

Output conv2d_transpose(const Output& x, const Output& filter, const Output& sizes,
                        const ConvOptions& options) {
  return add_op("Conv2DBackpropInput", {sizes, filter, x}, attrs_of(options));
}

Output depthwise_conv2d(const Output& images, const Output& filter, const ConvOptions& options) {
  return add_op("DepthwiseConv2dNative", {images, filter}, attrs_of(options));
}

}  // namespace actorflow
