#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows product_rows() {
  Rows rows;
  for (const bool ta : {false, true}) {
    for (const bool tb : {false, true}) {
      const MatMulOptions options{ta, tb};
      const Tensor a = ta ? reals({1, 4, 2, 5, 3, 6}, {3, 2}) : matrix();
      const Shape b = tb ? Shape{1, 3} : Shape{3, 1};
      const auto batched = [=](In x) { return batch_matmul(x[0], x[1], options); };
      rows.push_back({"MatMul",
                      {a, reals({1, 10, 100}, b)},
                      [=](In x) { return matmul(x[0], x[1], options); },
                      reals({321, 654}, {2, 1})});
      rows.push_back({"BatchMatMulV2",
                      {a, reals({1, 10, 100, 1, 0, 0}, Shape{2}.followed_by(b))},
                      batched,
                      reals({321, 654, 1, 4}, {2, 2, 1})});
      rows.push_back(
          {"BatchMatMulV2", {random_tensor({2, 1, 2, 2}), random_tensor({3, 2, 2}, 2)}, batched});
    }
  }
  const Tensors operands{matrix().reshaped({2, 1, 3}), matrix().reshaped({2, 3, 1})};
  for (const std::string op : {"BatchMatMul", "BatchMatMulV3"}) {
    rows.push_back({op, operands, raw(op), reals({14, 77}, {2, 1, 1})});
  }
  return rows;
}

Rows inverse_rows() {
  const Tensor matrices = reals({0, 2, 1, 3, 2, 0, 0, 4}, {2, 2, 2});
  const auto invert = [](In x) { return inverse(x[0]); };
  return {
      {"MatrixDeterminant", {matrices}, [](In x) { return determinant(x[0]); }, reals({-2, 8})},
      {"MatrixInverse", {matrices}, invert, reals({-1.5, 1, 0.5, 0, 0.5, 0, 0, 0.25}, {2, 2, 2})},
      {"MatrixInverse",
       {matrices},
       raw("MatrixInverse", {{"adjoint", true}}),
       reals({-1.5, 0.5, 1, 0, 0.5, 0, 0, 0.25}, {2, 2, 2})},
      {"MatrixInverse",
       {reals({1, 2, 3, 0, 1, 4, 0, 0, 1}, {3, 3})},
       invert,
       reals({1, -2, 5, 0, 1, -4, 0, 0, 1}, {3, 3})},
  };
}

Rows einsum_rows() {
  const auto row = [](const std::string& equation, const Tensors& inputs,
                      const Tensor& expected = {}) {
    return OpRow{"Einsum", inputs, [=](In x) { return einsum(equation, x); }, expected};
  };
  const Tensor square = reals({1, 2, 3, 4}, {2, 2});
  return {
      row("ij->ji", {matrix()}, reals({1, 4, 2, 5, 3, 6}, {3, 2})),
      row("ij->j", {matrix()}, reals({5, 7, 9})),
      row("ii->", {square}, real(5)),
      row("i->ii", {reals({1, 2})}, reals({1, 0, 0, 2}, {2, 2})),
      row("ij,jk->ik", {square, matrix()}, reals({9, 12, 15, 19, 26, 33}, {2, 3})),
      row("ji,jk->ki", {square, matrix()}, reals({13, 18, 17, 24, 21, 30}, {3, 2})),
      row("ij,ik->i", {square, matrix()}, reals({18, 105})),
      row("ii,i->i", {square, reals({2, 3})}, reals({2, 12})),
      row("i...,i...->...", {matrix(), reals({1, 2}, {2, 1})}, reals({9, 12, 15})),
      row("...ij,jk->...ik", {random_tensor({2, 1, 2, 3}), random_tensor({3, 2}, 2)}),
      row("a...b,...bc->c...a", {random_tensor({2, 3, 1, 2}), random_tensor({2, 2, 3}, 2)}),
      row("bqhd,bkhd->bhqk", {random_tensor({2, 3, 2, 2}), random_tensor({2, 2, 2, 2}, 2)}),
  };
}

const TablePart part{product_rows, inverse_rows, einsum_rows};

}  // namespace
}  // namespace actorflow::test
