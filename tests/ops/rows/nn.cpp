#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows nn_rows() {
  const Tensor logits = reals({0, std::log(3.0), 5, 5}, {2, 2});
  const Tensor labels = reals({0.5, 0.5, 0, 1}, {2, 2});
  const auto cross_entropy = [](In x) { return softmax_cross_entropy(x[0], x[1]); };
  const std::string sparse = "SparseSoftmaxCrossEntropyWithLogits";
  const std::string dense = "SoftmaxCrossEntropyWithLogits";
  Rows rows{
      {"BiasAdd",
       {matrix(), reals({10, 20, 30})},
       [](In x) { return bias_add(x[0], x[1]); },
       reals({11, 22, 33, 14, 25, 36}, {2, 3})},
      {"BiasAddGrad", {matrix()}, raw("BiasAddGrad"), reals({5, 7, 9})},
      {"Softmax",
       {logits},
       [](In x) { return softmax(x[0]); },
       reals({0.25, 0.75, 0.5, 0.5}, {2, 2})},
      {"LogSoftmax",
       {logits},
       [](In x) { return log_softmax(x[0]); },
       reals({std::log(0.25), std::log(0.75), std::log(0.5), std::log(0.5)}, {2, 2})},
      {sparse, {logits, ints({0, 1})}, cross_entropy, reals({std::log(4.0), std::log(2.0)})},
      {sparse, {logits, ints({0, 1})}, raw(sparse, {}, 1), reals({-0.75, 0.75, 0.5, -0.5}, {2, 2})},
      {dense, {logits, labels}, cross_entropy, reals({-std::log(0.25 * 0.75) / 2, std::log(2.0)})},
      {dense, {logits, labels}, raw(dense, {}, 1), reals({-0.25, 0.25, 0.5, -0.5}, {2, 2})},
  };
  for (const bool ta : {false, true}) {
    for (const bool tb : {false, true}) {
      const Tensor a = ta ? reals({1, 4, 2, 5, 3, 6}, {3, 2}) : matrix();
      const Tensor b = reals({1, 10, 100}, tb ? Shape{1, 3} : Shape{3, 1});
      rows.push_back({"MatMul",
                      {a, b},
                      [=](In x) {
                        return matmul(x[0], x[1], {ta, tb});
                      },
                      reals({321, 654}, {2, 1})});
    }
  }
  return rows;
}

const TablePart part{nn_rows};

}  // namespace
}  // namespace actorflow::test
