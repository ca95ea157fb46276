#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows gather_rows() {
  const Tensor cube = reals({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2});
  const Tensor corners = ints({1, 2, 0, 0}).reshaped({2, 2});
  const Tensors stitched{ints({2, 0}), Tensor::scalar(1), reals({1, 2, 3, 4}, {2, 2}),
                         reals({5, 6})};
  return {
      {"GatherV2",
       {matrix(), ints({1, 1, 0})},
       [](In x) { return gather(x[0], x[1]); },
       reals({4, 5, 6, 4, 5, 6, 1, 2, 3}, {3, 3})},
      {"GatherV2",
       {matrix(), corners},
       [](In x) { return gather(x[0], x[1], -1); },
       reals({2, 3, 1, 1, 5, 6, 4, 4}, {2, 2, 2})},
      {"GatherV2",
       {matrix(), corners},
       [](In x) { return gather(x[0], x[1], 1, 1); },
       reals({2, 3, 4, 4}, {2, 2})},
      {"GatherV2",
       {cube, ints({1, 0})},
       [](In x) { return gather(x[0], x[1], 2, 1); },
       reals({2, 4, 5, 7}, {2, 2})},
      {"GatherV2",
       {cube, Tensor::scalar(1), Tensor::scalar(-2)},
       raw("GatherV2"),
       reals({3, 4, 7, 8}, {2, 2})},
      {"Gather", {reals({5, 6, 7}), corners}, raw("Gather"), reals({6, 7, 5, 5}, {2, 2})},
      {"GatherNd", {matrix(), corners}, [](In x) { return gather_nd(x[0], x[1]); }, reals({6, 1})},
      {"GatherNd", {matrix(), ints({1})}, raw("GatherNd"), reals({4, 5, 6})},
      {"GatherNd",
       {reals({5, 6}), ints({7, 1}).reshaped({2, 1})},
       raw("GatherNd", {{"bad_indices_policy", std::string{"IGNORE"}}}),
       reals({0, 6})},
      {"ScatterNd",
       {ints({2, 0, 2}).reshaped({3, 1}), reals({1, 2, 3}), ints({4})},
       [](In x) { return scatter_nd(x[0], x[1], x[2]); },
       reals({2, 0, 4, 0})},
      {"TensorScatterUpdate",
       {matrix(), corners, reals({8, 9})},
       [](In x) { return with_updates(x[0], x[1], x[2]); },
       reals({9, 2, 3, 4, 5, 8}, {2, 3})},
      {"TensorScatterAdd",
       {matrix(), corners, reals({8, 9})},
       [](In x) { return with_additions(x[0], x[1], x[2]); },
       reals({10, 2, 3, 4, 5, 14}, {2, 3})},
      {"SparseToDense",
       {ints({0, 1, 1, 0}).reshaped({2, 2}), ints({2, 2}), reals({5, 6})},
       [](In x) { return sparse_to_dense(x[0], x[1], x[2]); },
       reals({0, 5, 6, 0}, {2, 2})},
      {"SparseToDense",
       {ints({0, 2}), ints({4}), real(5), real(1)},
       raw("SparseToDense"),
       reals({5, 1, 5, 1})},
      {"DynamicPartition",
       {cube, corners},
       [](In x) { return dynamic_partition(x[0], x[1], 4)[0]; },
       reals({5, 6, 7, 8}, {2, 2})},
      {"DynamicStitch", stitched,
       [](In x) {
         return dynamic_stitch({x[0], x[1]}, {x[2], x[3]});
       },
       reals({3, 4, 5, 6, 1, 2}, {3, 2})},
      {"ParallelDynamicStitch", stitched, raw("ParallelDynamicStitch"),
       reals({3, 4, 5, 6, 1, 2}, {3, 2})},
  };
}

const TablePart part{gather_rows};

}  // namespace
}  // namespace actorflow::test
