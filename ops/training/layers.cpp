#include <numeric>

#include <actorflow/layers.hpp>

#include "ops/families/family.hpp"
#include "ops/node.hpp"

namespace actorflow::nn {
namespace {

/// Makes `variable` unless an earlier call has.
void ensure(Variable& variable, std::string_view name, const Output& x, const Shape& shape,
            const Initializer& initializer, bool trainable = true) {
  if (variable) return;
  Graph graph = x.graph();
  const auto scope = independent_scope(graph, name_prefix(graph));
  variable = graph.variable(name, initializer(graph, x.dtype(), shape), {.trainable = trainable});
}

int64_t channels_of(const Output& x, const std::string& layer,
                    Layout layout = Layout::channels_last) {
  const int axis = layout == Layout::channels_last ? -1 : 1;
  require(is_floating(x.dtype()) && x.shape().rank() >= 2 && x.shape()[axis] != any,
          "{} needs a floating-point batch whose {} size is known, but \"{}\" is {} {}", layer,
          axis < 0 ? "last" : "second", x.name(), x.dtype(), x.shape());
  return x.shape()[axis];
}

/// Multiplies along the last axis, whatever comes before it.
Output project(const Output& x, const Variable& kernel) {
  const int rank = x.shape().rank();
  if (rank == 2) return matmul(x, kernel);
  const Output rows = matmul(reshape(x, {any, x.shape()[-1]}), kernel);
  Shape shape = x.shape();
  shape.set(-1, kernel.shape()[1]);
  if (std::count(shape.begin(), shape.end(), any) <= 1) return reshape(rows, shape);
  const Output leading = slice(shape_of(x), {0}, {rank - 1});
  const Output y = reshape(rows, concat({leading, index_list(x, {shape[-1]})}, 0));
  return bias_add(y, zeros()(x.graph(), x.dtype(), {shape[-1]}));  // Makes the last size known.
}

/// Moves `average` towards `value` with any training step, and returns `value`. No optimizer can
/// reach into a loop, so there the update goes with the value, and is made whenever that is.
Output track(const Variable& average, const Output& value, double momentum) {
  Graph graph = average.graph();
  if (edge_of(value).node->frame == nullptr) {
    graph.add("AssignSubVariableOp", {average.handle(), (average - value) * (1 - momentum)},
              {{attr::commit, true}, {attr::trains_with, value.operation().name()}});
    return value;
  }
  const auto in_order = graph.control_dependencies({value});
  const Output change = (average.read() - value) * (1 - momentum);
  const auto tracked = graph.control_dependencies({assign_sub(average, change)});
  return identity(value);
}

Output matching(const Output& targets, const Output& predictions) {
  require(targets.shape().is_compatible_with(predictions.shape()),
          "the targets \"{}\" are {}, but the predictions \"{}\" are {}", targets.name(),
          targets.shape(), predictions.name(), predictions.shape());
  const Output converted = cast(targets, predictions.dtype());
  if (targets.shape().is_known() && predictions.shape().is_known()) return converted;
  return add_n({converted, zeros_like(predictions)});  // Unlike the loss, this will not broadcast.
}

}  // namespace

Output Dense::operator()(const Output& x) {
  require(units > 0, "{} needs at least one unit, not {}", name, units);
  const int64_t inputs = channels_of(x, name);
  const auto scope = x.graph().name_scope(name);
  ensure(kernel, "kernel", x, {inputs, units}, initializer);
  if (use_bias) ensure(bias, "bias", x, {units}, zeros());
  const Output y = project(x, kernel);
  return use_bias ? bias_add(y, bias) : y;
}

Output Conv2d::operator()(const Output& images) {
  require(std::min({filters, size.height, size.width}) > 0,
          "{} needs at least one filter, of size 1 or more", name);
  const int64_t channels = channels_of(images, name, options.layout);
  const auto scope = images.graph().name_scope(name);
  ensure(kernel, "kernel", images, {size.height, size.width, channels, filters}, initializer);
  if (use_bias) ensure(bias, "bias", images, {filters}, zeros());
  const Output y = actorflow::conv2d(images, kernel, options);
  return use_bias ? bias_add(y, bias, options.layout) : y;
}

Output BatchNorm::operator()(const Output& x, bool training) {
  const Shape shape{channels_of(x, name)};
  const auto scope = x.graph().name_scope(name);
  ensure(scale, "scale", x, shape, constant(1));
  ensure(offset, "offset", x, shape, zeros());
  ensure(moving_mean, "moving_mean", x, shape, zeros(), false);
  ensure(moving_variance, "moving_variance", x, shape, constant(1), false);

  Axes axes(x.shape().rank() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const Output center =
      training ? track(moving_mean, mean(x, axes), momentum) : Output{moving_mean};
  const Output centered = x - center;
  const Output variance = training ? track(moving_variance, mean(square(centered), axes), momentum)
                                   : Output{moving_variance};

  return bias_add(centered * (scale * rsqrt(variance + epsilon)), offset);
}

Output dense(const Output& x, int64_t units) { return Dense{.units = units}(x); }

Output conv2d(const Output& images, int64_t filters, Size2d size, const ConvOptions& options) {
  return Conv2d{.filters = filters, .size = size, .options = options}(images);
}

Output flatten(const Output& x) {
  const Shape& shape = x.shape();
  require(shape.rank() >= 1 && shape.slice(1, shape.rank()).is_known(),
          "cannot flatten \"{}\", whose shape is {}", x.name(), shape);
  return reshape(x, {any, shape.slice(1, shape.rank()).element_count()});
}

Output dropout(const Output& x, const Operand& rate) {
  const auto scope = x.graph().name_scope("dropout");
  const Output dropped = rate.like(x);
  if (const Tensor& known = edge_of(dropped).info().value; known.size() == 1) {
    const auto value = known.cast(DType::float64).item<double>();
    require(value >= 0 && value < 1, "a dropout rate must be from 0 to below 1, not {}", value);
  }
  const Output kept = random_uniform(shape_of(x), x.dtype()) >= dropped;
  return x * (cast(kept, x.dtype()) * reciprocal(1 - dropped));
}

Output sigmoid_cross_entropy(const Output& logits, const Output& labels) {
  return softplus(logits) - logits * matching(labels, logits);
}

Output squared_error(const Output& predictions, const Output& targets) {
  return squared_difference(predictions, matching(targets, predictions));
}

Output absolute_error(const Output& predictions, const Output& targets) {
  return abs(predictions - matching(targets, predictions));
}

}  // namespace actorflow::nn
