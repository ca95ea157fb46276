// Ops that combine the corresponding elements of several tensors.
#include "ops/families/family.hpp"
#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

constexpr Domain addable{"numeric or string",
                         [](DType d) { return d == DType::string || domain::numeric.contains(d); }};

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

/// `if_incompatible` is the one answer for shapes that do not broadcast, where that is no error.
ShapeRule equality(bool if_incompatible) {
  return [if_incompatible](ShapeContext& c) {
    common_dtype(c, domain::all);
    const Shape& a = c.shape(0);
    const Shape& b = c.shape(1);
    if (!c.attrs().get_or("incompatible_shape_error", true) && a.rank() != 0 && b.rank() != 0) {
      if (!a.is_known() || !b.is_known()) return c.output(DType::boolean, Shape::unknown());
      for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
        if (a[axis] == b[axis] || a[axis] == 1 || b[axis] == 1) continue;
        return c.output({DType::boolean, {}, Tensor::scalar(if_incompatible)});
      }
    }
    c.output(DType::boolean, broadcast_shapes(a, b));
  };
}

/// The condition is a scalar, a list with an entry for each row, or of the choices' shape.
void select_rows_shape(ShapeContext& c) {
  require(c.dtype(0) == DType::boolean, "the condition must be bool, not {}", c.dtype(0));
  Shape shape = common_shape(c, 1);
  const Shape& condition = c.shape(0);
  if (condition.rank() > 1) shape = merge_shapes(shape, condition);
  require(condition.rank() != 1 || begins_with(shape, condition),
          "a condition of shape {} does not fit choices of shape {}", condition, shape);
  c.output(common_dtype(c, domain::all, 1), shape);
}

void clip_shape(ShapeContext& c) {
  for (const size_t bound : {1, 2}) {
    require(c.shape(bound).rank() == 0 || c.shape(bound).is_compatible_with(c.shape(0)),
            "a bound must be a scalar or of shape {}, not {}", c.shape(0), c.shape(bound));
  }
  c.output(common_dtype(c, domain::real), c.shape(0));
}

void complex_shape(ShapeContext& c) {
  const DType part = common_dtype(c, domain::floating);
  require(size_of(part) >= 4, "the parts must be float32 or float64, not {}", part);
  c.output(part == DType::float32 ? DType::complex64 : DType::complex128,
           broadcast_shapes(c.shape(0), c.shape(1)));
}

/// Whether broadcasting with `other` may repeat an operand of this shape.
bool may_be_repeated(const Shape& shape, const Shape& other) {
  if (other.rank() == 0) return false;
  if (!other.has_rank() || shape.rank() < other.rank()) return true;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (other[axis] != 1 && (shape[axis] == 1 || shape[axis] == any)) return true;
  }
  return false;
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
        const bool repeated = may_be_repeated(g.input(input).shape(), g.input(1 - input).shape());
        return repeated ? unbroadcast(full, g.input(input)) : full;
      });
    }
  };
}

/// For an op that gives an activation's gradient from its result, a, and is linear in b.
Gradient linear_in_second(Partial da) {
  return [da](GradientContext& g) {
    g.set(0, [&] { return da({g.input(0), g.input(1), g.output(), g.upstream()}); });
    g.set(1, [&] { return add_op(g.operation().def().op, {g.input(0), g.upstream()}); });
  };
}

Output passed_on(const Binary& t) { return t.dy; }

Output pow_by_exponent(const Binary& t) {
  // The logarithm is of no use where the base is not positive, and must not make a NaN there.
  return t.dy * t.y * log(select(t.a > 0, t.a, 1));
}

constexpr Domain summable{
    "numeric", [](DType d) { return domain::numeric.contains(d) || d == DType::variant; }};

void add_n_gradient(GradientContext& g) {
  for (size_t i = 0; i < g.input_count(); ++i) g.set(i, [&] { return g.upstream(); });
}

void select_gradient(GradientContext& g) {
  g.set(1, [&] { return unbroadcast(select(g.input(0), g.upstream(), 0), g.input(1)); });
  g.set(2, [&] { return unbroadcast(select(g.input(0), 0, g.upstream()), g.input(2)); });
}

void select_rows_gradient(GradientContext& g) {
  const Output zeros = zeros_like(g.upstream());
  g.set(1, [&] { return select_rows(g.input(0), g.upstream(), zeros); });
  g.set(2, [&] { return select_rows(g.input(0), zeros, g.upstream()); });
}

void clip_gradient(GradientContext& g) {
  const Output below = g.input(0) < g.input(1);
  const Output above = g.input(0) > g.input(2);
  g.set(0, [&] { return select(logical_or(below, above), 0, g.upstream()); });
  g.set(1, [&] { return unbroadcast(select(below, g.upstream(), 0), g.input(1)); });
  g.set(2, [&] { return unbroadcast(select(above, g.upstream(), 0), g.input(2)); });
}

Output nonzero(const Output& x) { return cast(not_equal(x, 0), x.dtype()); }

std::vector<OpDef> arithmetic_ops() {
  const ShapeRule numeric = broadcasts(domain::numeric);
  const ShapeRule real = broadcasts(domain::real);
  const ShapeRule inexact = broadcasts(domain::inexact);
  using T = const Binary&;
  const Gradient quotient =
      binary([](T t) { return t.dy / t.b; }, [](T t) { return -t.dy * t.y / t.b; });
  return {
      {"Add", 2, broadcasts(addable), binary(passed_on, passed_on)},
      {"AddV2", 2, numeric, binary(passed_on, passed_on)},
      {"Sub", 2, numeric, binary(passed_on, [](T t) { return -t.dy; })},
      {"Mul", 2, numeric, binary([](T t) { return t.dy * t.b; }, [](T t) { return t.dy * t.a; })},
      {"MulNoNan", 2, inexact,
       binary([](T t) { return multiply_no_nan(t.dy, t.b); },
              [](T t) { return multiply_no_nan(t.a, t.dy); })},
      {"Div", 2, numeric, quotient},
      {"RealDiv", 2, inexact, quotient},
      {"DivNoNan", 2, inexact,
       binary([](T t) { return divide_no_nan(t.dy, t.b); },
              [](T t) { return -t.dy * divide_no_nan(t.y, t.b); })},
      {"FloorDiv", 2, real, no_gradient},
      {"FloorMod", 2, real, binary(passed_on, [](T t) { return -t.dy * floor_div(t.a, t.b); })},
      {"TruncateDiv", 2, real, no_gradient},
      {"TruncateMod", 2, real, no_gradient},
      {"Mod", 2, real, no_gradient},
      {"Pow", 2, numeric,
       binary([](T t) { return t.dy * t.b * pow(t.a, t.b - 1); }, pow_by_exponent)},
      {"Maximum", 2, real,
       binary([](T t) { return select(t.a >= t.b, t.dy, 0); },
              [](T t) { return select(t.a >= t.b, 0, t.dy); })},
      {"Minimum", 2, real,
       binary([](T t) { return select(t.a <= t.b, t.dy, 0); },
              [](T t) { return select(t.a <= t.b, 0, t.dy); })},
      {"SquaredDifference", 2, numeric,
       binary([](T t) { return 2 * t.dy * (t.a - t.b); },
              [](T t) { return 2 * t.dy * (t.b - t.a); })},
      {"Atan2", 2, broadcasts(domain::floating),
       binary([](T t) { return t.dy * t.b / (square(t.a) + square(t.b)); },
              [](T t) { return -t.dy * t.a / (square(t.a) + square(t.b)); })},
      {"Xdivy", 2, inexact,
       binary([](T t) { return t.dy * xdivy(nonzero(t.a), t.b); },
              [](T t) { return -t.dy * xdivy(t.a, square(t.b)); })},
      {"Xlogy", 2, inexact,
       binary([](T t) { return t.dy * xlogy(nonzero(t.a), t.b); },
              [](T t) { return t.dy * xdivy(t.a, t.b); })},
      {"Xlog1py", 2, inexact,
       binary([](T t) { return t.dy * xlog1py(nonzero(t.a), t.b); },
              [](T t) { return t.dy * xdivy(t.a, t.b + 1); })},
  };
}

std::vector<OpDef> derivative_ops() {
  const ShapeRule inexact = same_as_inputs(domain::inexact);
  using T = const Binary&;
  return {
      {"ReciprocalGrad", 2, inexact, linear_in_second([](T t) { return -2 * t.dy * t.b * t.a; })},
      {"RsqrtGrad", 2, inexact,
       linear_in_second([](T t) { return -1.5 * t.dy * t.b * square(t.a); })},
      {"SigmoidGrad", 2, inexact, linear_in_second([](T t) { return t.dy * t.b * (1 - 2 * t.a); })},
      {"SqrtGrad", 2, inexact, linear_in_second([](T t) { return -t.dy * t.y / t.a; })},
      {"TanhGrad", 2, inexact, linear_in_second([](T t) { return -2 * t.dy * t.b * t.a; })},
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
      {"AddN",
       Arity::at_least(1),
       same_as_inputs(summable),
       add_n_gradient,
       Effect::none,
       {.takes_handles = true}},
      {"SelectV2", 3, select_shape, select_gradient},
      {"Select", 3, select_rows_shape, select_rows_gradient},
      {"ClipByValue", 3, clip_shape, clip_gradient},
      {"Complex", 2, complex_shape, Gradient::Kind::refused},
      {"Equal", 2, equality(false), no_gradient},
      {"NotEqual", 2, equality(true), no_gradient},
      {"Less", 2, compares(domain::real), no_gradient},
      {"LessEqual", 2, compares(domain::real), no_gradient},
      {"Greater", 2, compares(domain::real), no_gradient},
      {"GreaterEqual", 2, compares(domain::real), no_gradient},
      {"LogicalAnd", 2, compares(domain::boolean), no_gradient},
      {"LogicalOr", 2, compares(domain::boolean), no_gradient},
  };
  for (const char* op : {"BitwiseAnd", "BitwiseOr", "BitwiseXor", "LeftShift", "RightShift"}) {
    ops.push_back({op, 2, broadcasts(domain::integer), no_gradient});
  }
  for (const auto& more : {arithmetic_ops(), derivative_ops()}) {
    ops.insert(ops.end(), more.begin(), more.end());
  }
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
Output multiply_no_nan(const Operand& a, const Operand& b) {
  return apply_binary("MulNoNan", a, b);
}
Output xdivy(const Operand& x, const Operand& y) { return apply_binary("Xdivy", x, y); }
Output xlogy(const Operand& x, const Operand& y) { return apply_binary("Xlogy", x, y); }
Output xlog1py(const Operand& x, const Operand& y) { return apply_binary("Xlog1py", x, y); }
Output truncate_div(const Operand& a, const Operand& b) {
  return apply_binary("TruncateDiv", a, b);
}
Output truncate_mod(const Operand& a, const Operand& b) {
  return apply_binary("TruncateMod", a, b);
}
Output atan2(const Operand& y, const Operand& x) { return apply_binary("Atan2", y, x); }
Output make_complex(const Operand& real, const Operand& imaginary) {
  return apply_binary("Complex", real, imaginary);
}
Output bitwise_and(const Operand& a, const Operand& b) { return apply_binary("BitwiseAnd", a, b); }
Output bitwise_or(const Operand& a, const Operand& b) { return apply_binary("BitwiseOr", a, b); }
Output bitwise_xor(const Operand& a, const Operand& b) { return apply_binary("BitwiseXor", a, b); }
Output shift_left(const Operand& x, const Operand& distance) {
  return apply_binary("LeftShift", x, distance);
}
Output shift_right(const Operand& x, const Operand& distance) {
  return apply_binary("RightShift", x, distance);
}
Output logical_and(const Output& a, const Output& b) { return add_op("LogicalAnd", {a, b}); }
Output logical_or(const Output& a, const Output& b) { return add_op("LogicalOr", {a, b}); }

Output add_n(const std::vector<Output>& terms) { return add_op("AddN", terms); }

Output clip(const Output& x, const Operand& low, const Operand& high) {
  const Output least = low.like(x);
  const Output most = high.like(x);
  if (least.shape().rank() != 0 || most.shape().rank() != 0)
    return minimum(maximum(x, least), most);
  return add_op("ClipByValue", {x, least, most});
}

Output select(const Output& condition, const Operand& a, const Operand& b) {
  const std::vector<Output> choices = as_outputs("SelectV2", a, b);
  return add_op("SelectV2", {condition, choices[0], choices[1]});
}

Output select_rows(const Output& condition, const Output& a, const Output& b) {
  return add_op("Select", {condition, a, b});
}

}  // namespace actorflow
