#include <numbers>

#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

OpRow within_one(const std::string& op, Output (*build)(const Output&),
                 double (*reference)(double)) {
  return {op,
          {reals({-0.75, 0, 0.5})},
          [build](In x) { return build(x[0]); },
          reals({reference(-0.75), reference(0), reference(0.5)})};
}

/// Of 3 + 4i.
OpRow of_complex(const std::string& op, Output (*build)(const Output&), double expected) {
  return {op,
          {real(3)},
          [build](In x) { return build(make_complex(cast(x[0], DType::float64), 4)); },
          real(expected)};
}

Rows functions_rows() {
  const Tensor halves = reals({-1.5, -0.25, 0.5, 2.5, 2.75});
  const Tensor special = reals({1, NAN, -INFINITY});
  const auto of = [](Output (*build)(const Output&)) {
    return [build](In x) { return build(x[0]); };
  };
  return {
      within_one("Tan", tan, std::tan),
      within_one("Asin", asin, std::asin),
      within_one("Acos", acos, std::acos),
      within_one("Atanh", atanh, std::atanh),
      unary("Atan", atan, std::atan),
      unary("Sinh", sinh, std::sinh),
      unary("Cosh", cosh, std::cosh),
      unary("Asinh", asinh, std::asinh),
      unary("Acosh", acosh, std::acosh, 1.2),
      unary("Erf", erf, std::erf),
      unary("Erfc", erfc, std::erfc),
      unary("Expm1", expm1, std::expm1),
      unary("Lgamma", lgamma, std::lgamma, 0.2),
      {"Digamma",
       {reals({1, 2})},
       of(digamma),
       reals({-std::numbers::egamma, 1 - std::numbers::egamma})},
      {"Inv", {reals({2, -0.5})}, raw("Inv"), reals({0.5, -2})},
      {"Ceil", {halves}, of(ceil), reals({-1, 0, 1, 3, 3})},
      {"Round", {halves}, of(round), reals({-2, 0, 0, 2, 3})},
      {"Rint", {halves}, raw("Rint"), reals({-2, 0, 0, 2, 3})},
      {"IsNan", {special}, of(is_nan), bools({false, true, false})},
      {"IsInf", {special}, of(is_inf), bools({false, false, true})},
      {"IsFinite", {special}, of(is_finite), bools({true, false, false})},
      {"Invert", {ints({0, 5})}, of(bitwise_not), ints({-1, -6})},
      of_complex("Complex", real_part, 3),
      of_complex("Real", real_part, 3),
      of_complex("Imag", imaginary_part, 4),
      of_complex("ComplexAbs", abs, 5),
      of_complex("Angle", angle, std::atan2(4, 3)),
      of_complex(
          "Conj", [](const Output& z) { return imaginary_part(conjugate(z)); }, -4),
  };
}

const TablePart part{functions_rows};

}  // namespace
}  // namespace actorflow::test
