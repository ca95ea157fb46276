// Ops that work on each element of one tensor by itself.
#include <numbers>

#include "ops/families/family.hpp"
#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

constexpr Domain complex{"complex", is_complex};

void cast_shape(ShapeContext& c) {
  const auto dtype = c.attrs().get<DType>("DstT");
  require_dtype(c.dtype(0), dtype == c.dtype(0) ? domain::all : domain::plain);
  require_dtype(dtype, dtype == c.dtype(0) ? domain::all : domain::plain);
  const auto list = domain::index.contains(dtype) ? known_list(c, 0) : std::nullopt;
  c.output(with_known_list(dtype, c.shape(0), list));
}

void test_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::floating);
  c.output(DType::boolean, c.shape(0));
}

void complex_part_shape(ShapeContext& c) {
  const bool single = require_dtype(c.dtype(0), complex) == DType::complex64;
  c.output(single ? DType::float32 : DType::float64, c.shape(0));
}

/// The terms of y = f(x), with dy the gradient that arrives.
struct Unary {
  Output x, y, dy;
};
using T = const Unary&;

Gradient unary(Output (*dx)(T)) {
  return [dx](GradientContext& g) {
    g.set(0, [&] { return dx({g.input(0), g.output(), g.upstream()}); });
  };
}

/// The gradient is this op of y and dy.
Gradient from_result(const char* op) {
  return [op](GradientContext& g) {
    g.set(0, [&] { return add_op(op, {g.output(), g.upstream()}); });
  };
}

Output erf_slope(const Output& x) { return 2 * std::numbers::inv_sqrtpi * exp(-square(x)); }

}  // namespace

std::vector<OpDef> unary_ops() {
  const ShapeRule numeric = same_as_inputs(domain::numeric);
  const ShapeRule real = same_as_inputs(domain::real);
  const ShapeRule floating = same_as_inputs(domain::floating);
  const ShapeRule inexact = same_as_inputs(domain::inexact);
  constexpr Gradient::Kind refused = Gradient::Kind::refused;
  return {
      {"Abs", 1, real, unary([](T t) { return t.dy * sign(t.x); })},
      {"Acos", 1, inexact, unary([](T t) { return -t.dy * rsqrt(1 - square(t.x)); })},
      {"Acosh", 1, inexact, unary([](T t) { return t.dy / sinh(t.y); })},
      {"Angle", 1, complex_part_shape, refused},
      {"Asin", 1, inexact, unary([](T t) { return t.dy * rsqrt(1 - square(t.x)); })},
      {"Asinh", 1, inexact, unary([](T t) { return t.dy / cosh(t.y); })},
      {"Atan", 1, inexact, unary([](T t) { return t.dy / (1 + square(t.x)); })},
      {"Atanh", 1, inexact, unary([](T t) { return t.dy / (1 - square(t.x)); })},
      {"Cast", 1, cast_shape, unary([](T t) { return cast(t.dy, t.x.dtype()); })},
      {"Ceil", 1, floating, no_gradient},
      {"ComplexAbs", 1, complex_part_shape, refused},
      {"Conj", 1, same_as_inputs(complex), refused},
      {"Cos", 1, inexact, unary([](T t) { return -t.dy * sin(t.x); })},
      {"Cosh", 1, inexact, unary([](T t) { return t.dy * sinh(t.x); })},
      {"Digamma", 1, floating, refused},
      {"Erf", 1, floating, unary([](T t) { return t.dy * erf_slope(t.x); })},
      {"Erfc", 1, floating, unary([](T t) { return -t.dy * erf_slope(t.x); })},
      {"Exp", 1, inexact, unary([](T t) { return t.dy * t.y; })},
      {"Expm1", 1, inexact, unary([](T t) { return t.dy * exp(t.x); })},
      {"Floor", 1, floating, no_gradient},
      {"Imag", 1, complex_part_shape, refused},
      {"Inv", 1, inexact, from_result("ReciprocalGrad")},
      {"Invert", 1, same_as_inputs(domain::integer), no_gradient},
      {"IsFinite", 1, test_shape, no_gradient},
      {"IsInf", 1, test_shape, no_gradient},
      {"IsNan", 1, test_shape, no_gradient},
      {"Lgamma", 1, floating, unary([](T t) { return t.dy * digamma(t.x); })},
      {"Log", 1, inexact, unary([](T t) { return t.dy / t.x; })},
      {"Log1p", 1, inexact, unary([](T t) { return t.dy / (1 + t.x); })},
      {"LogicalNot", 1, same_as_inputs(domain::boolean), no_gradient},
      {"Neg", 1, numeric, unary([](T t) { return -t.dy; })},
      {"Real", 1, complex_part_shape, refused},
      {"Reciprocal", 1, inexact, from_result("ReciprocalGrad")},
      {"Rint", 1, floating, no_gradient},
      {"Round", 1, real, no_gradient},
      {"Rsqrt", 1, inexact, from_result("RsqrtGrad")},
      {"Sigmoid", 1, inexact, from_result("SigmoidGrad")},
      {"Sign", 1, numeric, no_gradient},
      {"Sin", 1, inexact, unary([](T t) { return t.dy * cos(t.x); })},
      {"Sinh", 1, inexact, unary([](T t) { return t.dy * cosh(t.x); })},
      {"Sqrt", 1, inexact, from_result("SqrtGrad")},
      {"Square", 1, numeric, unary([](T t) { return 2 * t.x * t.dy; })},
      {"Tan", 1, inexact, unary([](T t) { return t.dy * (1 + square(t.y)); })},
      {"Tanh", 1, inexact, from_result("TanhGrad")},
  };
}

Output operator-(const Output& x) { return add_op("Neg", {x}); }
Output abs(const Output& x) { return add_op(is_complex(x.dtype()) ? "ComplexAbs" : "Abs", {x}); }
Output acos(const Output& x) { return add_op("Acos", {x}); }
Output acosh(const Output& x) { return add_op("Acosh", {x}); }
Output angle(const Output& x) { return add_op("Angle", {x}); }
Output asin(const Output& x) { return add_op("Asin", {x}); }
Output asinh(const Output& x) { return add_op("Asinh", {x}); }
Output atan(const Output& x) { return add_op("Atan", {x}); }
Output atanh(const Output& x) { return add_op("Atanh", {x}); }
Output bitwise_not(const Output& x) { return add_op("Invert", {x}); }
Output ceil(const Output& x) { return add_op("Ceil", {x}); }
Output conjugate(const Output& x) { return add_op("Conj", {x}); }
Output cos(const Output& x) { return add_op("Cos", {x}); }
Output cosh(const Output& x) { return add_op("Cosh", {x}); }
Output digamma(const Output& x) { return add_op("Digamma", {x}); }
Output erf(const Output& x) { return add_op("Erf", {x}); }
Output erfc(const Output& x) { return add_op("Erfc", {x}); }
Output exp(const Output& x) { return add_op("Exp", {x}); }
Output expm1(const Output& x) { return add_op("Expm1", {x}); }
Output floor(const Output& x) { return add_op("Floor", {x}); }
Output imaginary_part(const Output& x) { return add_op("Imag", {x}); }
Output is_finite(const Output& x) { return add_op("IsFinite", {x}); }
Output is_inf(const Output& x) { return add_op("IsInf", {x}); }
Output is_nan(const Output& x) { return add_op("IsNan", {x}); }
Output lgamma(const Output& x) { return add_op("Lgamma", {x}); }
Output log(const Output& x) { return add_op("Log", {x}); }
Output log1p(const Output& x) { return add_op("Log1p", {x}); }
Output logical_not(const Output& x) { return add_op("LogicalNot", {x}); }
Output real_part(const Output& x) { return add_op("Real", {x}); }
Output reciprocal(const Output& x) { return add_op("Reciprocal", {x}); }
Output round(const Output& x) { return add_op("Round", {x}); }
Output rsqrt(const Output& x) { return add_op("Rsqrt", {x}); }
Output sigmoid(const Output& x) { return add_op("Sigmoid", {x}); }
Output sign(const Output& x) { return add_op("Sign", {x}); }
Output sin(const Output& x) { return add_op("Sin", {x}); }
Output sinh(const Output& x) { return add_op("Sinh", {x}); }
Output sqrt(const Output& x) { return add_op("Sqrt", {x}); }
Output square(const Output& x) { return add_op("Square", {x}); }
Output tan(const Output& x) { return add_op("Tan", {x}); }
Output tanh(const Output& x) { return add_op("Tanh", {x}); }

Output cast(const Output& x, DType dtype) {
  return x.dtype() == dtype ? x : add_op("Cast", {x}, {{"DstT", dtype}});
}

}  // namespace actorflow
