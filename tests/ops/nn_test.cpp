// What the table of ops cannot say about the dense ops.
#include <set>

#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// The error of a Hessian's product with a random direction, against differences of the gradient.
double second_derivative_error(const OpRow& row) {
  Graph graph;
  const Output shift = graph.placeholder<double>("shift", {});
  Outputs inputs;
  Outputs varied;
  for (const Tensor& value : row.inputs) {
    inputs.push_back(graph.constant(value));
    if (value.dtype() != DType::float64) continue;
    inputs.back() =
        inputs.back() + shift * graph.constant(random_tensor(value.shape(), inputs.size()));
    varied.push_back(inputs.back());
  }
  const Output y = row.build(inputs);
  Outputs terms;
  for (const Output& gradient : gradients(sum(sin(y)), varied)) {
    if (gradient) terms.push_back(sum(sin(gradient)));
  }
  const Output measure = add_n(terms);
  const Output slope = gradients(measure, {shift})[0];
  Session session{graph};
  const auto at = [&](const Output& output, double value) {
    return session.run({{shift, Tensor::scalar(value)}}, {output})[0].item<double>();
  };
  return distance(real(at(slope, 0)), real((at(measure, 1e-7) - at(measure, -1e-7)) / 2e-7));
}

TEST_CASE("the dense ops can be differentiated twice") {
  const std::set<std::string> ops{"AvgPool",
                                  "BatchMatMulV2",
                                  "BiasAdd",
                                  "Conv2D",
                                  "DepthwiseConv2dNative",
                                  "Einsum",
                                  "Elu",
                                  "FusedBatchNormV3",
                                  "LeakyRelu",
                                  "LogSoftmax",
                                  "MatMul",
                                  "MatrixDeterminant",
                                  "MatrixInverse",
                                  "MaxPool",
                                  "MaxPoolV2",
                                  "Relu",
                                  "Relu6",
                                  "ResizeNearestNeighbor",
                                  "Selu",
                                  "Softmax",
                                  "Softplus",
                                  "Softsign",
                                  "SparseSoftmaxCrossEntropyWithLogits"};
  std::set<std::string> checked;
  for (const OpRow& row : op_table()) {
    if (!ops.contains(row.op) || row.inputs[0].dtype() != DType::float64) continue;
    INFO(row.op << " of " << row.inputs[0].to_string());
    CHECK(second_derivative_error(row) < 1e-4);
    checked.insert(row.op);
  }
  CHECK(checked == ops);
}

TEST_CASE("bilinear resizing's gradient is its transpose") {
  Graph graph;
  const Output x = graph.constant(random_tensor({2, 5, 3, 2}).cast(DType::float32));
  const Output y = resize_bilinear(
      x, sizes(graph, {3, 7}), GENERATE(Alignment::edges, Alignment::corners, Alignment::origin));
  const Output weights = graph.constant(random_tensor(y.shape(), 2).cast(DType::float32));
  const Output dx = gradients(y, {x}, weights)[0];
  CHECK(distance(evaluate(sum(dx * x)), evaluate(sum(y * weights))) < 1e-5);
  CHECK(distance(evaluate(gradients(dx, {weights}, x)[0]), evaluate(y)) < 1e-6);
}

TEST_CASE("of equal maxima in a pool, the first takes the gradient") {
  Graph graph;
  const Output x = graph.constant(reals({1, 1, 1, 1}, {1, 2, 2, 1}));
  CHECK(as_doubles(evaluate(gradients(max_pool(x), {x})[0])) == std::vector<double>{1, 0, 0, 0});
}

TEST_CASE("batched products conjugate what they transpose, and einsum does not") {
  using Complex = std::complex<double>;
  Graph graph;
  const Output z = graph.constant(Tensor::of<Complex>({{0, 1}, {0, 2}, {0, 3}, {0, 4}}, {2, 2}));
  CHECK(evaluate(batch_matmul(z, z, {.transpose_a = true})).values<Complex>()[0] == Complex{10});
  CHECK(evaluate(einsum("ji,jk->ik", {z, z})).values<Complex>()[0] == Complex{-10});
}

TEST_CASE("dense ops refuse inputs that have no meaning") {
  Graph graph;
  const auto zeros = [&](const Shape& shape) {
    return graph.constant(Tensor{DType::float32, shape});
  };
  const Output images = zeros({1, 4, 4, 6});
  CHECK_THROWS_WITH(conv2d(images, zeros({1, 1, 4, 2})), Contains("takes 4 channels"));
  CHECK_THROWS_WITH(conv2d(images, zeros({1, 1, 2, 2})), Contains("3 groups"));
  CHECK_THROWS_WITH(conv2d(images, zeros({1, 1, 6, 2}), {.margins = Margins{-1}}),
                    Contains("explicit_paddings"));
  CHECK_THROWS_WITH(depthwise_conv2d(images, zeros({1, 1, 3, 2})), Contains("takes 3 channels"));
  CHECK_THROWS_WITH(avg_pool(images, {.margins = Margins{}}), Contains("SAME or VALID"));
  CHECK_THROWS_WITH(fused_batch_norm(images, zeros({6}), zeros({4})), Contains("each channel"));
  CHECK_THROWS_WITH(resize_nearest(images, sizes(graph, {0, 2})), Contains("cannot resize"));
  CHECK_THROWS_WITH(space_to_batch(images, {3}, {{0, 0}}), Contains("blocks of 3"));
  CHECK_THROWS_WITH(batch_to_space(images, {1}, {{2, 3}}), Contains("cannot crop 5"));
  CHECK_THROWS_WITH(softmax_cross_entropy(zeros({2, 3}), zeros({2, 1})), Contains("must agree"));
  CHECK_THROWS_WITH(batch_matmul(zeros({2, 1, 1}), zeros({3, 1, 1})), Contains("broadcast"));
  CHECK_THROWS_WITH(einsum("ij,jk->ik", {zeros({2, 3}), zeros({1, 2})}), Contains("both 3 and 1"));
  CHECK_THROWS_WITH(einsum("i->k", {zeros({2})}), Contains("letter k"));
  CHECK_THROWS_WITH(einsum("...i->i", {zeros({2, 2})}), Contains("further axes"));
  CHECK_THROWS_WITH(determinant(zeros({2, 3})), Contains("square"));
  CHECK_THROWS_WITH(evaluate(inverse(zeros({2, 2}))), Contains("singular"));
}

}  // namespace
}  // namespace actorflow::test
