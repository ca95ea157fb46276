// Ops that work on each element by itself.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

ShapeRule broadcasts(Domain domain, std::optional<DType> result = {}) {
  return [=](ShapeContext& c) {
    const DType dtype = common_dtype(c, domain);
    c.output(result.value_or(dtype), broadcast_shapes(c.shape(0), c.shape(1)));
  };
}

ShapeRule compares(Domain domain) { return broadcasts(domain, DType::boolean); }

void select_shape(ShapeContext& c) {
  require(c.dtype(0) == DType::boolean, "the condition must be bool, not {}", c.dtype(0));
  c.output(common_dtype(c, domain::all, 1),
           broadcast_shapes(c.shape(0), broadcast_shapes(c.shape(1), c.shape(2))));
}

void cast_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::plain);
  c.output(require_dtype(c.attrs().get<DType>("DstT"), domain::plain), c.shape(0));
}

/// The terms of y = f(x), with dy the gradient that arrives.
struct Unary {
  Output x, y, dy;
};

Gradient unary(Output (*dx)(const Unary&)) {
  return [dx](GradientContext& g) {
    g.set(0, [&] { return dx({g.input(0), g.output(), g.upstream()}); });
  };
}

/// The terms of y = f(a, b).
struct Binary {
  Output a, b, y, dy;
};
using Partial = Output (*)(const Binary&);

/// Each partial is given in the shape of y.
Gradient binary(Partial da, Partial db) {
  return [partials = std::array{da, db}](GradientContext& g) {
    const Binary terms{g.input(0), g.input(1), g.output(), g.upstream()};
    for (const size_t input : {0, 1}) {
      g.set(input, [&] {
        const Output full = partials[input](terms);
        const bool beside_scalar = g.input(1 - input).shape().rank() == 0;
        return beside_scalar ? full : unbroadcast(full, g.input(input));
      });
    }
  };
}

Output passed_on(const Binary& t) { return t.dy; }

Output pow_by_exponent(const Binary& t) {
  // The logarithm is of no use where the base is not positive, and must not make a NaN there.
  return t.dy * t.y * log(select(t.a > 0, t.a, 1));
}

void add_n_gradient(GradientContext& g) {
  for (size_t i = 0; i < g.input_count(); ++i) g.set(i, [&] { return g.upstream(); });
}

void select_gradient(GradientContext& g) {
  g.set(1, [&] { return unbroadcast(select(g.input(0), g.upstream(), 0), g.input(1)); });
  g.set(2, [&] { return unbroadcast(select(g.input(0), 0, g.upstream()), g.input(2)); });
}

std::vector<OpDef> unary_ops() {
  const ShapeRule numeric = same_as_inputs(domain::numeric);
  const ShapeRule real = same_as_inputs(domain::real);
  const ShapeRule floating = same_as_inputs(domain::floating);
  using T = const Unary&;
  return {
      {"Abs", 1, real, unary([](T t) { return t.dy * sign(t.x); })},
      {"Cast", 1, cast_shape, unary([](T t) { return cast(t.dy, t.x.dtype()); })},
      {"Cos", 1, floating, unary([](T t) { return -t.dy * sin(t.x); })},
      {"Exp", 1, floating, unary([](T t) { return t.dy * t.y; })},
      {"Floor", 1, floating, no_gradient},
      {"Log", 1, floating, unary([](T t) { return t.dy / t.x; })},
      {"Log1p", 1, floating, unary([](T t) { return t.dy / (1 + t.x); })},
      {"LogicalNot", 1, same_as_inputs(domain::boolean), no_gradient},
      {"Neg", 1, numeric, unary([](T t) { return -t.dy; })},
      {"Reciprocal", 1, floating, unary([](T t) { return -t.dy * square(t.y); })},
      {"Rsqrt", 1, floating, unary([](T t) { return -0.5 * t.dy * t.y * square(t.y); })},
      {"Sigmoid", 1, floating, unary([](T t) {
         return add_op("SigmoidGrad", {t.y, t.dy});
       })},
      {"Sign", 1, real, no_gradient},
      {"Sin", 1, floating, unary([](T t) { return t.dy * cos(t.x); })},
      {"Sqrt", 1, floating, unary([](T t) { return 0.5 * t.dy / t.y; })},
      {"Square", 1, numeric, unary([](T t) { return 2 * t.x * t.dy; })},
      {"Tanh", 1, floating, unary([](T t) {
         return add_op("TanhGrad", {t.y, t.dy});
       })},
  };
}

std::vector<OpDef> binary_ops() {
  const ShapeRule numeric = broadcasts(domain::numeric);
  const ShapeRule real = broadcasts(domain::real);
  using T = const Binary&;
  return {
      {"AddV2", 2, numeric, binary(passed_on, passed_on)},
      {"Sub", 2, numeric, binary(passed_on, [](T t) { return -t.dy; })},
      {"Mul", 2, numeric, binary([](T t) { return t.dy * t.b; }, [](T t) { return t.dy * t.a; })},
      {"RealDiv", 2, broadcasts(domain::inexact),
       binary([](T t) { return t.dy / t.b; }, [](T t) { return -t.dy * t.y / t.b; })},
      {"DivNoNan", 2, broadcasts(domain::floating),
       binary([](T t) { return divide_no_nan(t.dy, t.b); },
              [](T t) { return -t.dy * divide_no_nan(t.y, t.b); })},
      {"FloorDiv", 2, real, no_gradient},
      {"FloorMod", 2, real, binary(passed_on, [](T t) { return -t.dy * floor_div(t.a, t.b); })},
      {"Pow", 2, real, binary([](T t) { return t.dy * t.b * pow(t.a, t.b - 1); }, pow_by_exponent)},
      {"Maximum", 2, real,
       binary([](T t) { return select(t.a >= t.b, t.dy, 0); },
              [](T t) { return select(t.a >= t.b, 0, t.dy); })},
      {"Minimum", 2, real,
       binary([](T t) { return select(t.a <= t.b, t.dy, 0); },
              [](T t) { return select(t.a <= t.b, 0, t.dy); })},
      {"SquaredDifference", 2, real,
       binary([](T t) { return 2 * t.dy * (t.a - t.b); },
              [](T t) { return 2 * t.dy * (t.b - t.a); })},
      {"SigmoidGrad", 2, same_as_inputs(domain::floating),
       binary([](T t) { return t.dy * t.b * (1 - 2 * t.a); },
              [](T t) {
                return add_op("SigmoidGrad", {t.a, t.dy});
              })},
      {"TanhGrad", 2, same_as_inputs(domain::floating),
       binary([](T t) { return -2 * t.dy * t.b * t.a; },
              [](T t) {
                return add_op("TanhGrad", {t.a, t.dy});
              })},
  };
}

std::vector<Output> as_outputs(std::string_view op, const Operand& a, const Operand& b) {
  const Output& known = a.output() ? a.output() : b.output();
  require(static_cast<bool>(known), "{} needs an output of a graph, not two plain numbers", op);
  return {a.like(known), b.like(known)};
}

Output apply_binary(std::string_view op, const Operand& a, const Operand& b) {
  return add_op(op, as_outputs(op, a, b));
}

}  // namespace

std::vector<OpDef> elementwise_ops() {
  std::vector<OpDef> ops{
      {"AddN", Arity::at_least(1), same_as_inputs(domain::numeric), add_n_gradient},
      {"SelectV2", 3, select_shape, select_gradient},
      {"Equal", 2, compares(domain::all), no_gradient},
      {"NotEqual", 2, compares(domain::all), no_gradient},
      {"Less", 2, compares(domain::real), no_gradient},
      {"LessEqual", 2, compares(domain::real), no_gradient},
      {"Greater", 2, compares(domain::real), no_gradient},
      {"GreaterEqual", 2, compares(domain::real), no_gradient},
      {"LogicalAnd", 2, compares(domain::boolean), no_gradient},
      {"LogicalOr", 2, compares(domain::boolean), no_gradient},
  };
  for (const auto& more : {unary_ops(), binary_ops()})
    ops.insert(ops.end(), more.begin(), more.end());
  return ops;
}

Output operator+(const Operand& a, const Operand& b) { return apply_binary("AddV2", a, b); }
Output operator-(const Operand& a, const Operand& b) { return apply_binary("Sub", a, b); }
Output operator*(const Operand& a, const Operand& b) { return apply_binary("Mul", a, b); }
Output operator/(const Operand& a, const Operand& b) { return apply_binary("RealDiv", a, b); }
Output operator<(const Operand& a, const Operand& b) { return apply_binary("Less", a, b); }
Output operator<=(const Operand& a, const Operand& b) { return apply_binary("LessEqual", a, b); }
Output operator>(const Operand& a, const Operand& b) { return apply_binary("Greater", a, b); }
Output operator>=(const Operand& a, const Operand& b) { return apply_binary("GreaterEqual", a, b); }
Output equal(const Operand& a, const Operand& b) { return apply_binary("Equal", a, b); }
Output not_equal(const Operand& a, const Operand& b) { return apply_binary("NotEqual", a, b); }
Output divide_no_nan(const Operand& a, const Operand& b) { return apply_binary("DivNoNan", a, b); }
Output floor_div(const Operand& a, const Operand& b) { return apply_binary("FloorDiv", a, b); }
Output floor_mod(const Operand& a, const Operand& b) { return apply_binary("FloorMod", a, b); }
Output maximum(const Operand& a, const Operand& b) { return apply_binary("Maximum", a, b); }
Output minimum(const Operand& a, const Operand& b) { return apply_binary("Minimum", a, b); }
Output squared_difference(const Operand& a, const Operand& b) {
  return apply_binary("SquaredDifference", a, b);
}
Output pow(const Operand& base, const Operand& exponent) {
  return apply_binary("Pow", base, exponent);
}
Output logical_and(const Output& a, const Output& b) { return add_op("LogicalAnd", {a, b}); }
Output logical_or(const Output& a, const Output& b) { return add_op("LogicalOr", {a, b}); }

Output operator-(const Output& x) { return add_op("Neg", {x}); }
Output logical_not(const Output& x) { return add_op("LogicalNot", {x}); }
Output abs(const Output& x) { return add_op("Abs", {x}); }
Output sign(const Output& x) { return add_op("Sign", {x}); }
Output floor(const Output& x) { return add_op("Floor", {x}); }
Output square(const Output& x) { return add_op("Square", {x}); }
Output sqrt(const Output& x) { return add_op("Sqrt", {x}); }
Output rsqrt(const Output& x) { return add_op("Rsqrt", {x}); }
Output reciprocal(const Output& x) { return add_op("Reciprocal", {x}); }
Output exp(const Output& x) { return add_op("Exp", {x}); }
Output log(const Output& x) { return add_op("Log", {x}); }
Output log1p(const Output& x) { return add_op("Log1p", {x}); }
Output sin(const Output& x) { return add_op("Sin", {x}); }
Output cos(const Output& x) { return add_op("Cos", {x}); }
Output tanh(const Output& x) { return add_op("Tanh", {x}); }
Output sigmoid(const Output& x) { return add_op("Sigmoid", {x}); }

Output add_n(const std::vector<Output>& terms) { return add_op("AddN", terms); }

Output clip(const Output& x, const Operand& low, const Operand& high) {
  return minimum(maximum(x, low), high);
}

Output select(const Output& condition, const Operand& a, const Operand& b) {
  const std::vector<Output> choices = as_outputs("SelectV2", a, b);
  return add_op("SelectV2", {condition, choices[0], choices[1]});
}

Output cast(const Output& x, DType dtype) {
  return x.dtype() == dtype ? x : add_op("Cast", {x}, {{"DstT", dtype}});
}

}  // namespace actorflow
