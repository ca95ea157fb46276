// Biases, activations and softmax.
#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

/// On a cross entropy: its labels do not broadcast.
constexpr const char* same_shapes = "_same_shapes";

int64_t channel_axis(const Attrs& attrs) { return has_channels_first(attrs) ? 1 : -1; }

void bias_add_shape(ShapeContext& c) {
  const int64_t axis = channel_axis(c.attrs());
  Shape shape = c.shape(0);
  const Shape bias = with_rank(c, 1, 1);
  const auto channels = Shape{shape[axis]}.merge(bias);
  require(channels.has_value(), "cannot add a bias of shape {} to {}", bias, shape);
  shape.set(axis, (*channels)[0]);
  c.output(common_dtype(c, domain::numeric), shape);
}

void bias_add_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
  g.set(1, [&] { return add_op("BiasAddGrad", {g.upstream()}, g.attrs()); });
}

void bias_add_grad_shape(ShapeContext& c) {
  c.output(common_dtype(c, domain::numeric), {c.shape(0)[channel_axis(c.attrs())]});
}

void bias_add_grad_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("BiasAdd", {zeros_like(g.input(0)), g.upstream()}, g.attrs()); });
}

/// Which side of an activation its gradient op is given, after the upstream gradient.
enum class Side { input, output };

Gradient through(std::string gradient_op, Side side) {
  return [op = std::move(gradient_op), side](GradientContext& g) {
    g.set(0, [&] {
      return add_op(op, {g.upstream(), side == Side::input ? g.input(0) : g.output()}, g.attrs());
    });
  };
}

/// An activation's gradient op is linear in its first input. That is all that there is to it, if
/// the activation is made of straight pieces.
void linear_grad_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op(g.operation().def().op, {g.upstream(), g.input(1)}, g.attrs()); });
}

/// Below zero, the slope of Elu and Selu is their output plus a constant.
void elu_grad_gradient(GradientContext& g) {
  linear_grad_gradient(g);
  g.set(1, [&] { return select(g.input(1) < 0, g.upstream() * g.input(0), 0); });
}

void softplus_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream() * sigmoid(g.input(0)); });
}

void softplus_grad_gradient(GradientContext& g) {
  linear_grad_gradient(g);
  g.set(1, [&] { return g.upstream() * g.output() * sigmoid(-g.input(1)); });
}

void softsign_grad_gradient(GradientContext& g) {
  linear_grad_gradient(g);
  g.set(1,
        [&] { return g.upstream() * g.output() * -2 * sign(g.input(1)) / (1 + abs(g.input(1))); });
}

void softmax_shape(ShapeContext& c) {
  require(c.shape(0).rank() != 0, "it needs at least one axis");
  c.output(common_dtype(c, domain::floating), c.shape(0));
}

Output through_softmax(const Output& probabilities, const Output& dy) {
  return (dy - sum(dy * probabilities, {-1}, true)) * probabilities;
}

void softmax_gradient(GradientContext& g) {
  g.set(0, [&] { return through_softmax(g.output(), g.upstream()); });
}

void log_softmax_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream() - sum(g.upstream(), {-1}, true) * exp(g.output()); });
}

void cross_entropy_shape(ShapeContext& c) {
  const DType dtype = common_dtype(c, domain::floating);
  const auto join = c.attrs().get_or(same_shapes, false) ? merge_shapes : broadcast_shapes;
  const auto shape = join(c.shape(0), c.shape(1)).merge(Shape::of_rank(2));
  require(shape.has_value(), "the logits {} and the labels {} must make [batch, classes]",
          c.shape(0), c.shape(1));
  c.output(dtype, {(*shape)[0]});
  c.output(dtype, *shape);
}

void sparse_cross_entropy_shape(ShapeContext& c) {
  const DType dtype = require_dtype(c.dtype(0), domain::floating);
  require(domain::index.contains(c.dtype(1)), "the labels must be int32 or int64, not {}",
          c.dtype(1));
  const Shape logits = with_rank(c, 0, 2);
  const auto rows = Shape{logits[0]}.merge(c.shape(1));
  require(rows.has_value(), "logits of shape {} need one label a row, not {}", logits, c.shape(1));
  c.output(dtype, *rows);
  c.output(dtype, rows->followed_by({logits[1]}));
}

/// The second output is the loss's derivative: the softmax of the logits, less the labels.
void cross_entropy_gradient(GradientContext& g) {
  const bool broadcasts = is_floating(g.input(1).dtype()) && !g.attrs().get_or(same_shapes, false);
  const auto logits = [&] {
    return broadcasts ? broadcast_to(g.input(0), shape_of(g.output(1))) : g.input(0);
  };
  const auto fit = [&](size_t input, const Output& gradient) {
    return broadcasts ? unbroadcast(gradient, g.input(input)) : gradient;
  };
  const Output per_row = expand_dims(g.upstream(0), -1);
  g.set(0, [&] {
    const Output direct = per_row * g.output(1);
    return fit(0,
               g.reaches(1) ? direct + through_softmax(softmax(logits()), g.upstream(1)) : direct);
  });
  g.set(1, [&] {
    const Output direct = -per_row * log_softmax(logits());
    return fit(1, g.reaches(1) ? direct - g.upstream(1) : direct);
  });
}

void l2_loss_shape(ShapeContext& c) { c.output(common_dtype(c, domain::floating), {}); }

void l2_loss_gradient(GradientContext& g) {
  g.set(0, [&] { return g.input(0) * g.upstream(); });
}

}  // namespace

std::vector<OpDef> nn_ops() {
  const ShapeRule floating = same_as_inputs(domain::floating);
  const ShapeRule real = same_as_inputs(domain::real);
  return {
      {"BiasAdd", 2, bias_add_shape, bias_add_gradient},
      {"BiasAddGrad", 1, bias_add_grad_shape, bias_add_grad_gradient},
      {"BiasAddV1", 2, bias_add_shape, bias_add_gradient},
      {"Elu", 1, floating, through("EluGrad", Side::output)},
      {"EluGrad", 2, floating, elu_grad_gradient},
      {"L2Loss", 1, l2_loss_shape, l2_loss_gradient},
      {"LeakyRelu", 1, floating, through("LeakyReluGrad", Side::input)},
      {"LeakyReluGrad", 2, floating, linear_grad_gradient},
      {"LogSoftmax", 1, softmax_shape, log_softmax_gradient},
      {"Relu", 1, real, through("ReluGrad", Side::output)},
      {"Relu6", 1, real, through("Relu6Grad", Side::output)},
      {"Relu6Grad", 2, real, linear_grad_gradient},
      {"ReluGrad", 2, real, linear_grad_gradient},
      {"Selu", 1, floating, through("SeluGrad", Side::output)},
      {"SeluGrad", 2, floating, elu_grad_gradient},
      {"Softmax", 1, softmax_shape, softmax_gradient},
      {"SoftmaxCrossEntropyWithLogits", 2, cross_entropy_shape, cross_entropy_gradient},
      {"Softplus", 1, floating, softplus_gradient},
      {"SoftplusGrad", 2, floating, softplus_grad_gradient},
      {"Softsign", 1, floating, through("SoftsignGrad", Side::input)},
      {"SoftsignGrad", 2, floating, softsign_grad_gradient},
      {"SparseSoftmaxCrossEntropyWithLogits", 2, sparse_cross_entropy_shape,
       cross_entropy_gradient},
  };
}

Output bias_add(const Output& x, const Output& bias, Layout layout) {
  return add_op("BiasAdd", {x, bias}, {{"data_format", data_format(layout)}});
}
Output relu(const Output& x) { return add_op("Relu", {x}); }
Output relu6(const Output& x) { return add_op("Relu6", {x}); }
Output leaky_relu(const Output& x, double slope) {
  return add_op("LeakyRelu", {x}, {{"alpha", slope}});
}
Output elu(const Output& x) { return add_op("Elu", {x}); }
Output selu(const Output& x) { return add_op("Selu", {x}); }
Output softplus(const Output& x) { return add_op("Softplus", {x}); }
Output softsign(const Output& x) { return add_op("Softsign", {x}); }
Output softmax(const Output& logits) { return add_op("Softmax", {logits}); }
Output log_softmax(const Output& logits) { return add_op("LogSoftmax", {logits}); }
Output l2_loss(const Output& x) { return add_op("L2Loss", {x}); }

Output softmax_cross_entropy(const Output& logits, const Output& labels) {
  if (!is_integer(labels.dtype())) {
    return add_op("SoftmaxCrossEntropyWithLogits", {logits, labels}, {{same_shapes, true}});
  }
  const bool wide_enough = domain::index.contains(labels.dtype());
  return add_op("SparseSoftmaxCrossEntropyWithLogits",
                {logits, wide_enough ? labels : cast(labels, DType::int64)});
}

}  // namespace actorflow
