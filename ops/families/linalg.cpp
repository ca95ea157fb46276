// Matrix products.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

MatMulOptions options_of(const Attrs& attrs) {
  return {attrs.get_or("transpose_a", false), attrs.get_or("transpose_b", false)};
}

void matmul_shape(ShapeContext& c) {
  const auto operand = [&](size_t input, bool transposed) {
    const Shape shape = with_rank(c, input, 2);
    return transposed ? Shape{shape[1], shape[0]} : shape;
  };
  const Shape a = operand(0, options_of(c.attrs()).transpose_a);
  const Shape b = operand(1, options_of(c.attrs()).transpose_b);
  require(a[1] == b[0] || a[1] == any || b[0] == any,
          "cannot multiply {} by {}: the inner sizes must agree", a, b);
  c.output(common_dtype(c, domain::numeric), {a[0], b[1]});
}

void matmul_gradient(GradientContext& g) {
  const bool ta = options_of(g.attrs()).transpose_a;
  const bool tb = options_of(g.attrs()).transpose_b;
  const Output a = g.input(0);
  const Output b = g.input(1);
  const Output dy = g.upstream();
  g.set(0, [&] { return ta ? matmul(b, dy, {tb, true}) : matmul(dy, b, {false, !tb}); });
  g.set(1, [&] { return tb ? matmul(dy, a, {true, ta}) : matmul(a, dy, {!ta, false}); });
}

}  // namespace

std::vector<OpDef> linalg_ops() { return {{"MatMul", 2, matmul_shape, matmul_gradient}}; }

Output matmul(const Output& a, const Output& b, const MatMulOptions& options) {
  return add_op("MatMul", {a, b},
                {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}});
}

}  // namespace actorflow
