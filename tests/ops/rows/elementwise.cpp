#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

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

Rows more_binary_rows() {
  const auto remainder = [](double a, double b) { return std::fmod(a, b); };
  const Tensors x_and_y{reals({0.5, -2}), reals({2, 3})};
  const Tensors bits{ints({12, -8}), ints({10, 1})};
  const auto on_bits = [&](const char* op, Output (*build)(const Operand&, const Operand&),
                           const std::vector<int32_t>& expected) {
    return OpRow{op, bits, [build](In x) { return build(x[0], x[1]); }, ints(expected)};
  };
  return {
      {"Add", {matrix(), reals({1, 0, -1})}, raw("Add"), reals({2, 2, 2, 5, 5, 5}, {2, 3})},
      {"Div", x_and_y, raw("Div"), reals({0.25, -2.0 / 3})},
      {"Mod", {reals({7, -7}), real(4)}, raw("Mod"), reals({3, -3})},
      binary("MulNoNan", multiply_no_nan, [](double a, double b) { return a * b; }),
      binary("TruncateDiv", truncate_div, [](double a, double b) { return std::trunc(a / b); }),
      binary("TruncateMod", truncate_mod, remainder),
      binary("Atan2", atan2, std::atan2),
      binary("Xdivy", xdivy, [](double a, double b) { return a / b; }),
      {"Xlogy", x_and_y, [](In x) { return xlogy(x[0], x[1]); },
       reals({0.5 * std::log(2), -2 * std::log(3)})},
      {"Xlog1py", x_and_y, [](In x) { return xlog1py(x[0], x[1]); },
       reals({0.5 * std::log(3), -2 * std::log(4)})},
      {"ReciprocalGrad", x_and_y, raw("ReciprocalGrad"), reals({-0.5, -12})},
      {"RsqrtGrad", x_and_y, raw("RsqrtGrad"), reals({-0.125, 12})},
      {"SqrtGrad", x_and_y, raw("SqrtGrad"), reals({2, -0.75})},
      on_bits("BitwiseAnd", bitwise_and, {8, 0}),
      on_bits("BitwiseOr", bitwise_or, {14, -7}),
      on_bits("BitwiseXor", bitwise_xor, {6, -7}),
      on_bits("LeftShift", shift_left, {12288, -16}),
      on_bits("RightShift", shift_right, {0, -4}),
      {"Select",
       {bools({false, true}), matrix(), reals({7, 8, 9, 0, 0, 0}, {2, 3})},
       [](In x) { return select_rows(x[0], x[1], x[2]); },
       reals({7, 8, 9, 4, 5, 6}, {2, 3})},
      {"ClipByValue",
       {matrix()},
       [](In x) { return clip(x[0], 1.5, 4.5); },
       reals({1.5, 2, 3, 4, 4.5, 4.5}, {2, 3})},
      {"ClipByValue",
       {reals({1, 2, 3}), reals({1.5, 0, 0}), real(2.5)},
       raw("ClipByValue"),
       reals({1.5, 2, 2.5})},
  };
}

const TablePart part{unary_rows, elementwise_rows, more_binary_rows};

}  // namespace
}  // namespace actorflow::test
