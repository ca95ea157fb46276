// Matrix products, determinants and inverses.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

bool is_batched(const NodeDef& def) { return def.op != "MatMul"; }

MatMulOptions options_of(const NodeDef& def) {
  return {def.attrs.get_or(is_batched(def) ? "adj_x" : "transpose_a", false),
          def.attrs.get_or(is_batched(def) ? "adj_y" : "transpose_b", false)};
}

/// The axes before the matrices.
Shape batch_of(const Shape& shape) {
  require(!shape.has_rank() || shape.rank() >= 2, "matrices need at least two axes, not {}", shape);
  return shape.slice(0, shape.rank() - 2);
}

/// The shape of the product of one pair of matrices.
Shape product_shape(const NodeView& node) {
  const auto operand = [&](size_t input, bool transposed) {
    const Shape& shape = node.shape(input);
    return transposed ? Shape{shape[-1], shape[-2]} : Shape{shape[-2], shape[-1]};
  };
  const Shape a = operand(0, options_of(node.def()).transpose_a);
  const Shape b = operand(1, options_of(node.def()).transpose_b);
  require(a[1] == b[0] || a[1] == any || b[0] == any,
          "cannot multiply {} by {}: the inner sizes must agree", a, b);
  return {a[0], b[1]};
}

void matmul_shape(ShapeContext& c) {
  with_rank(c, 0, 2);
  with_rank(c, 1, 2);
  c.output(common_dtype(c, domain::numeric), product_shape(c));
}

/// The third version multiplies in the dtype `Tout`, which its operands need not have.
DType product_dtype(const NodeView& node) {
  if (node.def().op != "BatchMatMulV3" || !node.attrs().contains("Tout")) {
    return common_dtype(node, domain::numeric);
  }
  for (const size_t input : {0, 1}) require_dtype(node.dtype(input), domain::numeric);
  return require_dtype(node.attrs().get<DType>("Tout"), domain::numeric);
}

ShapeRule batch_matmul_shape(Shape (*join)(const Shape&, const Shape&)) {
  return [join](ShapeContext& c) {
    const Shape batch = join(batch_of(c.shape(0)), batch_of(c.shape(1)));
    c.output(product_dtype(c), batch.followed_by(product_shape(c)));
  };
}

void product_gradient(GradientContext& g) {
  const NodeDef& def = g.operation().def();
  const bool ta = options_of(def).transpose_a;
  const bool tb = options_of(def).transpose_b;
  const Output dy = g.upstream();
  const auto product = is_batched(def) ? batch_matmul : matmul;
  const auto operand = [&](size_t input) {
    return g.input(input).dtype() == dy.dtype() ? g.input(input) : cast(g.input(input), dy.dtype());
  };
  const auto fit = [&](size_t input, const Output& gradient) {
    const Output x = g.input(input);
    return is_batched(def) ? cast(unbroadcast(gradient, x), x.dtype()) : gradient;
  };
  g.set(0, [&] {
    return fit(0, ta ? product(operand(1), dy, {tb, true}) : product(dy, operand(1), {false, !tb}));
  });
  g.set(1, [&] {
    return fit(1, tb ? product(dy, operand(0), {true, ta}) : product(operand(0), dy, {!ta, false}));
  });
}

Shape square_matrices(const NodeView& node) {
  const Shape& shape = node.shape(0);
  const Shape batch = batch_of(shape);
  require(Shape{shape[-1]}.is_compatible_with({shape[-2]}), "the matrices must be square, not {}",
          shape);
  const int64_t size = std::max(shape[-1], shape[-2]);
  return batch.followed_by({size, size});
}

void determinant_shape(ShapeContext& c) {
  c.output(common_dtype(c, domain::inexact), batch_of(square_matrices(c)));
}

void determinant_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output factor = expand_dims(expand_dims(g.upstream() * g.output(), -1), -1);
    return factor * add_op("MatrixInverse", {g.input(0)}, {{"adjoint", true}});
  });
}

void inverse_shape(ShapeContext& c) {
  c.output(common_dtype(c, domain::inexact), square_matrices(c));
}

void inverse_gradient(GradientContext& g) {
  g.set(0, [&] {
    const bool adjoint = g.attrs().get_or("adjoint", false);
    const Output right = batch_matmul(g.upstream(), g.output(), {adjoint, !adjoint});
    return -batch_matmul(g.output(), right, {!adjoint, false});
  });
}

}  // namespace

std::vector<OpDef> linalg_ops() {
  return {
      {"BatchMatMul", 2, batch_matmul_shape(merge_shapes), product_gradient},
      {"BatchMatMulV2", 2, batch_matmul_shape(broadcast_shapes), product_gradient},
      {"BatchMatMulV3", 2, batch_matmul_shape(broadcast_shapes), product_gradient},
      {"MatMul", 2, matmul_shape, product_gradient},
      {"MatrixDeterminant", 1, determinant_shape, determinant_gradient},
      {"MatrixInverse", 1, inverse_shape, inverse_gradient},
  };
}

Output matmul(const Output& a, const Output& b, const MatMulOptions& options) {
  return add_op("MatMul", {a, b},
                {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}});
}

Output batch_matmul(const Output& a, const Output& b, const MatMulOptions& options) {
  return add_op("BatchMatMulV2", {a, b},
                {{"adj_x", options.transpose_a}, {"adj_y", options.transpose_b}});
}

Output determinant(const Output& matrices) { return add_op("MatrixDeterminant", {matrices}); }
Output inverse(const Output& matrices) { return add_op("MatrixInverse", {matrices}); }

}  // namespace actorflow
