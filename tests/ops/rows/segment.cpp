#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

OpRow sorted(const std::string& op, Output (*build)(const Output&, const Output&),
             const std::vector<double>& expected) {
  return {op,
          {reals({1, 2, 0, 4, 5, 6}, {3, 2}), ints({0, 0, 2})},
          [build](In x) { return build(x[0], x[1]); },
          reals(expected, {3, 2})};
}

OpRow unsorted(const std::string& op, Output (*build)(const Output&, const Output&, const Operand&),
               const std::vector<double>& expected) {
  return {op,
          {reals({1, 2, 9, 4, 0, 2}, {2, 3}), ints({1, 0, -1, 1, 0, 1}).reshaped({2, 3})},
          [build](In x) { return build(x[0], x[1], 2); },
          reals(expected)};
}

/// A segment of two rows is divided by `divisor`.
void add_sparse(Rows& rows, const std::string& op,
                Output (*build)(const Output&, const Output&, const Output&), double divisor) {
  Tensors inputs{reals({1, 2, 4}), ints({2, 0, 2}), ints({0, 0, 2})};
  rows.push_back(
      {op, inputs, [build](In x) { return build(x[0], x[1], x[2]); }, reals({5 / divisor, 0, 4})});
  inputs.push_back(Tensor::scalar(4));
  rows.push_back(
      {op + "WithNumSegments", inputs, raw(op + "WithNumSegments"), reals({5 / divisor, 0, 4, 0})});
  rows.push_back(
      {op + "Grad", inputs, raw(op + "Grad"), reals({1 / divisor, 0, 1 / divisor + 4, 0})});
}

Rows segment_rows() {
  const double root = std::sqrt(2);
  Rows rows{
      sorted("SegmentSum", segment_sum, {1, 6, 0, 0, 5, 6}),
      sorted("SegmentMean", segment_mean, {0.5, 3, 0, 0, 5, 6}),
      sorted("SegmentMax", segment_max, {1, 4, 0, 0, 5, 6}),
      sorted("SegmentMin", segment_min, {0, 2, 0, 0, 5, 6}),
      sorted("SegmentProd", segment_product, {0, 8, 1, 1, 5, 6}),
      unsorted("UnsortedSegmentSum", unsorted_segment_sum, {2, 7}),
      unsorted("UnsortedSegmentMax", unsorted_segment_max, {2, 4}),
      unsorted("UnsortedSegmentMin", unsorted_segment_min, {0, 1}),
      unsorted("UnsortedSegmentProd", unsorted_segment_product, {0, 8}),
  };
  add_sparse(rows, "SparseSegmentSum", sparse_segment_sum, 1);
  add_sparse(rows, "SparseSegmentMean", sparse_segment_mean, 2);
  add_sparse(rows, "SparseSegmentSqrtN", sparse_segment_sqrt_n, root);
  return rows;
}

const TablePart part{segment_rows};

}  // namespace
}  // namespace actorflow::test
