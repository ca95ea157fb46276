#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

using In = const Outputs&;
using Rows = std::vector<OpRow>;

Tensor reals(const std::vector<double>& values) { return Tensor::of(values); }
Tensor reals(const std::vector<double>& values, const Shape& shape) {
  return Tensor::of(values, shape);
}
Tensor real(double value) { return Tensor::scalar(value); }
Tensor ints(const std::vector<int32_t>& values) { return Tensor::of(values); }
Tensor bools(const std::vector<bool>& values) { return Tensor::of(values); }

/// {{1, 2, 3}, {4, 5, 6}}
Tensor matrix() { return reals({1, 2, 3, 4, 5, 6}, {2, 3}); }
/// 1 to 9, as one image of one channel.
Tensor image() { return reals({1, 2, 3, 4, 5, 6, 7, 8, 9}, {1, 3, 3, 1}); }

Operation add(const std::string& op, const Outputs& inputs, const Attrs& attrs = {}) {
  return inputs[0].graph().add(op, inputs, attrs);
}
auto raw(const std::string& op, const Attrs& attrs = {}, size_t port = 0) {
  return [=](In x) { return add(op, x, attrs).output(port); };
}

OpRow unary(const std::string& op, Output (*build)(const Output&), double (*reference)(double),
            double low = -2) {
  const Tensor x = random_tensor({3, 7}, 1, low, 2);
  std::vector<double> y = as_doubles(x);
  for (double& value : y) value = reference(value);
  return {op, {x}, [build](In in) { return build(in[0]); }, reals(y, x.shape())};
}

/// Each operand is broadcast along one axis.
OpRow binary(const std::string& op, Output (*build)(const Operand&, const Operand&),
             double (*reference)(double, double)) {
  const std::vector<double> a{0.7, 1.9};
  const std::vector<double> b{-1.1, 0.4, 1.3};
  std::vector<double> y;
  for (const double left : a) {
    for (const double right : b) y.push_back(reference(left, right));
  }
  return {op,
          {reals(a, {2, 1}), reals(b)},
          [build](In x) { return build(x[0], x[1]); },
          reals(y, {2, 3})};
}

OpRow comparison(const std::string& op, Output (*build)(const Operand&, const Operand&),
                 const std::vector<bool>& expected) {
  return {op,
          {reals({1, 2, 3}), real(2)},
          [build](In x) { return build(x[0], x[1]); },
          bools(expected)};
}

Rows unary_rows() {
  return {
      unary("Abs", abs, std::fabs),
      unary("Cos", cos, std::cos),
      unary("Elu", elu, [](double x) { return x < 0 ? std::expm1(x) : x; }),
      unary("Exp", exp, std::exp),
      {"Floor", {reals({-1.5, 0.25, 2})}, [](In x) { return floor(x[0]); }, reals({-2, 0, 2})},
      unary(
          "Identity", [](const Output& x) { return identity(x); }, [](double x) { return x; }),
      unary(
          "LeakyRelu", [](const Output& x) { return leaky_relu(x, 0.3); },
          [](double x) { return x < 0 ? 0.3 * x : x; }),
      unary("Log", log, std::log, 0.1),
      unary("Log1p", log1p, std::log1p, -0.5),
      unary("Neg", operator-, [](double x) { return -x; }),
      unary("OnesLike", ones_like, [](double) { return 1.0; }),
      unary(
          "Reciprocal", reciprocal, [](double x) { return 1 / x; }, 0.2),
      unary("Relu", relu, [](double x) { return std::max(x, 0.0); }),
      unary(
          "Relu6", [](const Output& x) { return relu6(5 * x); },
          [](double x) { return std::clamp(5 * x, 0.0, 6.0); }),
      unary(
          "Rsqrt", rsqrt, [](double x) { return 1 / std::sqrt(x); }, 0.2),
      unary("Sigmoid", sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }),
      unary("Sign", sign, [](double x) { return std::copysign(1.0, x); }),
      unary("Sin", sin, std::sin),
      unary("Softplus", softplus, [](double x) { return std::log(1 + std::exp(x)); }),
      unary("Sqrt", sqrt, std::sqrt, 0.1),
      unary("Square", square, [](double x) { return x * x; }),
      unary("StopGradient", stop_gradient, [](double x) { return x; }),
      unary("Tanh", tanh, std::tanh),
      unary("ZerosLike", zeros_like, [](double) { return 0.0; }),
  };
}

Rows elementwise_rows() {
  const Tensor p = bools({true, true, false, false});
  const Tensor q = bools({true, false, true, false});
  const Tensors dy_and_x{reals({2, 3, 4}), reals({-0.5, 0.5, 7})};
  return {
      binary("AddV2", operator+, [](double a, double b) { return a + b; }),
      binary("Sub", operator-, [](double a, double b) { return a - b; }),
      binary("Mul", operator*, [](double a, double b) { return a * b; }),
      binary("RealDiv", operator/, [](double a, double b) { return a / b; }),
      binary("DivNoNan", divide_no_nan, [](double a, double b) { return a / b; }),
      binary("FloorDiv", floor_div, [](double a, double b) { return std::floor(a / b); }),
      binary("FloorMod", floor_mod, [](double a, double b) { return a - b * std::floor(a / b); }),
      binary("Pow", pow, std::pow),
      binary("Maximum", maximum, std::fmax),
      binary("Minimum", minimum, std::fmin),
      binary("SquaredDifference", squared_difference,
             [](double a, double b) { return (a - b) * (a - b); }),
      {"Mul", {matrix(), real(2)}, raw("Mul"), reals({2, 4, 6, 8, 10, 12}, {2, 3})},
      {"DivNoNan", {reals({1, 0})}, [](In x) { return divide_no_nan(x[0], 0); }, reals({0, 0})},
      comparison("Equal", equal, {false, true, false}),
      comparison("NotEqual", not_equal, {true, false, true}),
      comparison("Less", operator<, {true, false, false}),
      comparison("LessEqual", operator<=, {true, true, false}),
      comparison("Greater", operator>, {false, false, true}),
      comparison("GreaterEqual", operator>=, {false, true, true}),
      {"LogicalAnd",
       {p, q},
       [](In x) { return logical_and(x[0], x[1]); },
       bools({true, false, false, false})},
      {"LogicalOr",
       {p, q},
       [](In x) { return logical_or(x[0], x[1]); },
       bools({true, true, true, false})},
      {"LogicalNot",
       {q},
       [](In x) { return logical_not(x[0]); },
       bools({false, true, false, true})},
      {"SelectV2",
       {bools({true, false, true}), matrix(), real(9)},
       [](In x) { return select(x[0], x[1], x[2]); },
       reals({1, 9, 3, 4, 9, 6}, {2, 3})},
      {"AddN",
       {reals({1, 2}), reals({3, 4})},
       [](In x) {
         return add_n({x[0], x[1], x[0]});
       },
       reals({5, 8})},
      {"Cast", {reals({1.5, -2})}, raw("Cast", {{"DstT", DType::float64}}), reals({1.5, -2})},
      {"SigmoidGrad", {reals({0.25}), reals({2})}, raw("SigmoidGrad"), reals({0.375})},
      {"TanhGrad", {reals({0.5}), reals({2})}, raw("TanhGrad"), reals({1.5})},
      {"ReluGrad", dy_and_x, raw("ReluGrad"), reals({0, 3, 4})},
      {"Relu6Grad", dy_and_x, raw("Relu6Grad"), reals({0, 3, 0})},
      {"LeakyReluGrad", dy_and_x, raw("LeakyReluGrad"), reals({0.4, 3, 4})},
      {"EluGrad", dy_and_x, raw("EluGrad"), reals({1, 3, 4})},
  };
}

Rows array_rows() {
  const Tensor transposed = reals({1, 4, 2, 5, 3, 6}, {3, 2});
  return {
      {"Const",
       {real(1)},
       [](In x) { return x[0].graph().constant(Tensor::of<int>({7})); },
       ints({7})},
      {"Placeholder", {matrix()}, [](In x) { return x[0]; }, matrix()},
      {"PlaceholderWithDefault",
       {matrix()},
       [](In x) {
         return placeholder_with_default("p", x[0], {any, 3});
       },
       matrix()},
      {"Shape", {matrix()}, raw("Shape"), ints({2, 3})},
      {"Size", {matrix()}, raw("Size"), Tensor::scalar(6)},
      {"Rank", {matrix()}, raw("Rank"), Tensor::scalar(2)},
      {"Reshape",
       {matrix()},
       [](In x) {
         return reshape(x[0], {any, 2});
       },
       matrix().reshaped({3, 2})},
      {"ExpandDims",
       {matrix()},
       [](In x) { return expand_dims(x[0], -2); },
       matrix().reshaped({2, 1, 3})},
      {"Squeeze", {image()}, [](In x) { return squeeze(x[0]); }, image().reshaped({3, 3})},
      {"Squeeze", {image()}, [](In x) { return squeeze(x[0], {-1}); }, image().reshaped({1, 3, 3})},
      {"Fill",
       {ints({1, 2}), real(5)},
       [](In x) { return fill(x[0], x[1]); },
       reals({5, 5}, {1, 2})},
      {"BroadcastTo",
       {reals({1, 2}, {2, 1}), ints({1, 2, 2})},
       [](In x) { return broadcast_to(x[0], x[1]); },
       reals({1, 1, 2, 2}, {1, 2, 2})},
      {"BroadcastGradientArgs",
       {ints({3, 1}), ints({2, 3, 4})},
       raw("BroadcastGradientArgs"),
       ints({0, 2})},
      {"Range", {Tensor::scalar(-1)}, [](In x) { return range(5, x[0], -2); }, ints({5, 3, 1})},
      {"OneHot",
       {ints({2, -1})},
       [](In x) { return one_hot(x[0], 3); },
       reals({0, 0, 1, 0, 0, 0}, {2, 3})},
      {"OneHot",
       {ints({1, 0, 1}), Tensor::scalar(2), real(5), real(3)},
       raw("OneHot", {{"axis", int64_t{0}}}),
       reals({3, 5, 3, 5, 3, 5}, {2, 3})},
      {"Transpose",
       {matrix()},
       [](In x) {
         return transpose(x[0], {1, 0});
       },
       transposed},
      {"Transpose", {random_tensor({2, 3, 4}), ints({1, 2, 0})}, raw("Transpose")},
      {"InvertPermutation", {ints({1, 2, 0})}, raw("InvertPermutation"), ints({2, 0, 1})},
      {"ConcatV2",
       {matrix(), reals({7, 8}, {2, 1})},
       [](In x) { return concat(x, -1); },
       reals({1, 2, 3, 7, 4, 5, 6, 8}, {2, 4})},
      {"ConcatOffset",
       {Tensor::scalar(1), ints({2, 3}), ints({2, 5})},
       raw("ConcatOffset", {}, 1),
       ints({0, 3})},
      {"Pack", {reals({1, 2, 3}), reals({4, 5, 6})}, [](In x) { return stack(x, 1); }, transposed},
      {"Unpack",
       {matrix()},
       raw("Unpack", {{"axis", int64_t{1}}, {"num", int64_t{3}}}, 1),
       reals({2, 5})},
      {"Slice",
       {matrix()},
       [](In x) {
         return slice(x[0], {1, 1}, {1, any});
       },
       reals({5, 6}, {1, 2})},
      {"Pad",
       {reals({1, 2}, {1, 2})},
       [](In x) {
         return pad(x[0], {{1, 0}, {0, 1}});
       },
       reals({0, 0, 0, 1, 2, 0}, {2, 3})},
  };
}

Rows reduce_rows() {
  const Tensor cube = random_tensor({2, 3, 4});
  Rows rows{
      {"Sum", {matrix()}, [](In x) { return sum(x[0], {0}); }, reals({5, 7, 9})},
      {"Sum",
       {reals({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2})},
       [](In x) {
         return sum(x[0], {0, 2});
       },
       reals({14, 22})},
      {"Mean", {matrix()}, [](In x) { return mean(x[0]); }, real(3.5)},
      {"Max", {matrix()}, [](In x) { return max(x[0], {-1}, true); }, reals({3, 6}, {2, 1})},
      {"Min", {matrix()}, [](In x) { return min(x[0], {1}); }, reals({1, 4})},
      {"ArgMax",
       {reals({1, 7, 7, 9, 2, 3}, {2, 3})},
       [](In x) { return argmax(x[0], 1); },
       ints({1, 0})},
      {"ArgMin",
       {reals({1, 7, 7, 9, 2, 3}, {2, 3})},
       [](In x) { return argmin(x[0], 0); },
       ints({0, 1, 1})},
      {"L2Loss", {matrix()}, [](In x) { return l2_loss(x[0]); }, real(45.5)},
  };
  for (const auto* op : {"Sum", "Mean", "Max", "Min"})
    rows.push_back({op, {cube, ints({-1, 0})}, raw(op)});
  return rows;
}

Rows nn_rows() {
  const Tensor logits = reals({0, std::log(3.0), 5, 5}, {2, 2});
  const Tensor labels = reals({0.5, 0.5, 0, 1}, {2, 2});
  const auto cross_entropy = [](In x) { return softmax_cross_entropy(x[0], x[1]); };
  const std::string sparse = "SparseSoftmaxCrossEntropyWithLogits";
  const std::string dense = "SoftmaxCrossEntropyWithLogits";
  Rows rows{
      {"BiasAdd",
       {matrix(), reals({10, 20, 30})},
       [](In x) { return bias_add(x[0], x[1]); },
       reals({11, 22, 33, 14, 25, 36}, {2, 3})},
      {"BiasAddGrad", {matrix()}, raw("BiasAddGrad"), reals({5, 7, 9})},
      {"Softmax",
       {logits},
       [](In x) { return softmax(x[0]); },
       reals({0.25, 0.75, 0.5, 0.5}, {2, 2})},
      {"LogSoftmax",
       {logits},
       [](In x) { return log_softmax(x[0]); },
       reals({std::log(0.25), std::log(0.75), std::log(0.5), std::log(0.5)}, {2, 2})},
      {sparse, {logits, ints({0, 1})}, cross_entropy, reals({std::log(4.0), std::log(2.0)})},
      {sparse, {logits, ints({0, 1})}, raw(sparse, {}, 1), reals({-0.75, 0.75, 0.5, -0.5}, {2, 2})},
      {dense, {logits, labels}, cross_entropy, reals({-std::log(0.25 * 0.75) / 2, std::log(2.0)})},
      {dense, {logits, labels}, raw(dense, {}, 1), reals({-0.25, 0.25, 0.5, -0.5}, {2, 2})},
  };
  for (const bool ta : {false, true}) {
    for (const bool tb : {false, true}) {
      const Tensor a = ta ? reals({1, 4, 2, 5, 3, 6}, {3, 2}) : matrix();
      const Tensor b = reals({1, 10, 100}, tb ? Shape{1, 3} : Shape{3, 1});
      rows.push_back({"MatMul",
                      {a, b},
                      [=](In x) {
                        return matmul(x[0], x[1], {ta, tb});
                      },
                      reals({321, 654}, {2, 1})});
    }
  }
  return rows;
}

Rows convolution_rows() {
  using List = std::vector<int64_t>;
  const Attrs valid{{"strides", List{1, 1, 1, 1}}, {"padding", std::string{"VALID"}}};
  Attrs pool = valid;
  pool.set("ksize", List{1, 2, 2, 1});
  const Tensor filter = reals({1, 0, 0, -2}, {2, 2, 1, 1});
  const auto quad = [](const std::vector<double>& values) { return reals(values, {1, 2, 2, 1}); };
  const auto full = [](const std::vector<double>& values) { return reals(values, {1, 3, 3, 1}); };
  const auto conv = [](const ConvOptions& options) {
    return [=](In x) { return conv2d(x[0], x[1], options); };
  };
  const Tensor images = random_tensor({2, 5, 6, 2});
  const Tensor dy = quad({1, 2, 3, 4});
  return {
      {"Conv2D", {image(), filter}, conv({}), quad({-9, -10, -12, -13})},
      {"Conv2D", {image(), filter}, conv({2, Padding::same}), quad({-9, 3, 7, 9})},
      {"Conv2D", {image(), filter}, conv({.dilations = 2}), reals({-17}, {1, 1, 1, 1})},
      {"Conv2D",
       {reals({1, 2}, {1, 1, 1, 2}), matrix().reshaped({1, 1, 2, 3})},
       conv({}),
       reals({9, 12, 15}, {1, 1, 1, 3})},
      {"Conv2D", {images, random_tensor({3, 2, 2, 3}, 2)}, conv({{2, 1}, Padding::same, {1, 2}})},
      {"Conv2DBackpropInput",
       {ints({1, 3, 3, 1}), filter, dy},
       raw("Conv2DBackpropInput", valid),
       full({1, 2, 0, 3, 2, -4, 0, -6, -8})},
      {"Conv2DBackpropFilter",
       {image(), ints({2, 2, 1, 1}), dy},
       raw("Conv2DBackpropFilter", valid),
       reals({37, 47, 67, 77}, {2, 2, 1, 1})},
      {"MaxPool",
       {image()},
       [](In x) { return max_pool(x[0], {.padding = Padding::same}); },
       quad({5, 6, 8, 9})},
      {"MaxPool",
       {images},
       [](In x) {
         return max_pool(x[0], {3, Size2d{1, 2}, Padding::same});
       }},
      {"AvgPool",
       {image()},
       [](In x) { return avg_pool(x[0], {.padding = Padding::same}); },
       quad({3, 4.5, 7.5, 9})},
      {"AvgPool",
       {images},
       [](In x) {
         return avg_pool(x[0], {3, Size2d{2, 1}, Padding::same});
       }},
      {"MaxPoolGrad",
       {full({1, 1, 1, 1, 1, 1, 1, 1, 1}), quad({1, 1, 1, 1}), dy},
       raw("MaxPoolGrad", pool),
       full({1, 2, 0, 3, 4, 0, 0, 0, 0})},
      {"AvgPoolGrad",
       {ints({1, 3, 3, 1}), quad({4, 8, 12, 16})},
       raw("AvgPoolGrad", pool),
       full({1, 3, 2, 4, 10, 6, 3, 7, 4})},
  };
}

/// The mean and the variance of many draws, to one decimal place.
OpRow moments(const std::string& op, Output (*draw)(const Output&, DType), double mean_value,
              double variance) {
  const auto build = [draw](In x) {
    const Output sample = draw(sizes(x[0].graph(), {50'001}), x[0].dtype());
    return floor(stack({mean(sample), mean(squared_difference(sample, mean(sample)))}) * 10 + 0.5);
  };
  return {op, {real(0)}, build, reals({mean_value * 10, variance * 10})};
}

Output after(const Operation& operation, const std::function<Output()>& build) {
  const auto scope = operation.graph().control_dependencies({operation});
  return build();
}

OpRow change(const std::string& op, Operation (*build)(const Variable&, const Operand&),
             double expected) {
  const auto read_after = [build](In x) {
    const Variable variable{x[0]};
    return after(group({build(variable, x[1])}), [&] { return variable.read(); });
  };
  return {op, {real(5), real(2)}, read_after, real(expected), true};
}

/// The first `variables` inputs are the variable and its slots, whose new values are expected.
OpRow update(const std::string& op, size_t variables, const std::vector<double>& inputs,
             const std::vector<double>& expected, const Attrs& attrs = {}) {
  const auto build = [=](In x) {
    Outputs operands = x;
    for (size_t i = 0; i < variables; ++i) operands[i] = Variable{x[i]}.handle();
    return after(add(op, operands, attrs), [&] {
      Outputs values;
      for (size_t i = 0; i < variables; ++i) values.push_back(Variable{x[i]}.read());
      return stack(values);
    });
  };
  OpRow row{op, {}, build, reals(expected), true};
  for (const double value : inputs) row.inputs.push_back(real(value));
  return row;
}

Rows state_rows() {
  const auto two_reads = [](In x) { return x[0] * Variable{x[0]}.read(); };
  const Attrs nesterov{{"use_nesterov", true}};
  const std::vector<double> adam{1, 0, 0, 0.5, 0.75, 0.1, 0.5, 0.75, 1, 2};
  OpRow no_op = change("AssignVariableOp", assign, 2);
  no_op.op = "NoOp";
  return {
      moments("RandomUniform", random_uniform, 0.5, 0.1),
      moments("RandomStandardNormal", random_normal, 0, 1),
      moments("TruncatedNormal", truncated_normal, 0, 0.8),
      {"VarHandleOp", {real(3)}, two_reads, real(9), true},
      {"ReadVariableOp", {reals({3, 4})}, two_reads, reals({9, 16}), true},
      {"VarIsInitializedOp",
       {real(3)},
       [](In x) { return Variable{x[0]}.is_initialized(); },
       Tensor::scalar(true),
       true},
      no_op,
      change("AssignVariableOp", assign, 2),
      change("AssignAddVariableOp", assign_add, 7),
      change("AssignSubVariableOp", assign_sub, 3),
      update("ResourceApplyGradientDescent", 1, {1, 0.1, 2}, {0.8}),
      update("ResourceApplyMomentum", 2, {1, 4, 0.1, 1, 0.5}, {0.7, 3}),
      update("ResourceApplyMomentum", 2, {1, 4, 0.1, 1, 0.5}, {0.75, 3}, nesterov),
      update("ResourceApplyAdagrad", 2, {1, 9, 0.5, 4}, {0.6, 25}),
      update("ResourceApplyRMSProp", 3, {1, 2, 1, 0.1, 0.5, 0.5, 1, 2}, {0.4, 3, 0.6}),
      update("ResourceApplyAdam", 3, adam, {0.95, 1, 1}),
      update("ResourceApplyAdam", 3, adam, {0.925, 1, 1}, nesterov),
  };
}

/// Puts the rows of `matrix()` in a queue, closes it, and builds `use` after that.
OpRow on_full_queue(const std::string& op, Output (*use)(const Queue&), const Tensor& expected) {
  const auto build = [=](In x) {
    const std::vector<TensorType> types{{x[0].dtype(), {3}}};
    const Queue queue = op == "RandomShuffleQueueV2"
                            ? Queue::shuffling(x[0].graph(), "q", types, {4, 1})
                            : Queue::fifo(x[0].graph(), "q", types, 4);
    return after(queue.enqueue({x[0]}), [&] {
      return after(queue.enqueue_many({x[1]}),
                   [&] { return after(queue.close(), [&] { return use(queue); }); });
    });
  };
  return {op, {reals({1, 2, 3}), reals({4, 5, 6}, {1, 3})}, build, expected};
}

Rows queue_rows() {
  Rows rows{
      on_full_queue(
          "QueueDequeueV2", [](const Queue& q) { return q.dequeue()[0]; }, reals({1, 2, 3})),
      on_full_queue(
          "QueueDequeueManyV2", [](const Queue& q) { return q.dequeue_many(2)[0]; }, matrix()),
      on_full_queue(
          "QueueSizeV2", [](const Queue& q) { return q.size(); }, Tensor::scalar(2)),
      on_full_queue(
          "RandomShuffleQueueV2", [](const Queue& q) { return sum(q.dequeue_many(2)[0]); },
          real(21)),
  };
  for (const auto* op : {"FIFOQueueV2", "QueueEnqueueV2", "QueueEnqueueManyV2", "QueueCloseV2",
                         "QueueDequeueUpToV2"}) {
    rows.push_back(on_full_queue(
        op, [](const Queue& q) { return q.dequeue_up_to(9)[0]; }, matrix()));
  }
  return rows;
}

}  // namespace

std::vector<OpRow> op_table() {
  Rows table;
  for (const auto family : {unary_rows, elementwise_rows, array_rows, reduce_rows, nn_rows,
                            convolution_rows, state_rows, queue_rows}) {
    for (OpRow& row : family()) table.push_back(std::move(row));
  }
  return table;
}

}  // namespace actorflow::test
