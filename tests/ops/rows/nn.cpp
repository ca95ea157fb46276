#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows nn_rows() {
  const Tensor logits = reals({0, std::log(3.0), 5, 5}, {2, 2});
  const Tensor labels = reals({0.5, 0.5, 0, 1}, {2, 2});
  const auto cross_entropy = [](In x) { return softmax_cross_entropy(x[0], x[1]); };
  const std::string sparse = "SparseSoftmaxCrossEntropyWithLogits";
  const std::string dense = "SoftmaxCrossEntropyWithLogits";
  return {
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
}

Rows layout_and_broadcast_rows() {
  const Attrs nchw{{"data_format", std::string{"NCHW"}}};
  const std::string dense = "SoftmaxCrossEntropyWithLogits";
  const Tensor one_row = reals({0, std::log(3.0)}, {1, 2});
  return {
      {"BiasAdd",
       {matrix().reshaped({1, 2, 3}), reals({10, 20})},
       [](In x) { return bias_add(x[0], x[1], Layout::channels_first); },
       reals({11, 12, 13, 24, 25, 26}, {1, 2, 3})},
      {"BiasAddV1",
       {matrix(), reals({1, 0, 1})},
       raw("BiasAddV1"),
       reals({2, 2, 4, 5, 5, 7}, {2, 3})},
      {"BiasAddGrad", {matrix().reshaped({1, 2, 3})}, raw("BiasAddGrad", nchw), reals({6, 15})},
      {dense,
       {one_row, reals({1, 0, 0, 1}, {2, 2})},
       raw(dense),
       reals({std::log(4.0), -std::log(0.75)})},
      {dense, {matrix(), reals({0.25, 0.25, 0.5})}, raw(dense, {}, 1)},
  };
}

Rows activation_rows() {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  const Tensors dy_and_x{reals({2, 4}), reals({-1, 3})};
  return {
      unary("Selu", selu, [](double x) { return scale * (x < 0 ? alpha * std::expm1(x) : x); }),
      unary("Softsign", softsign, [](double x) { return x / (1 + std::abs(x)); }),
      {"SeluGrad", dy_and_x, raw("SeluGrad"), reals({2 * (scale * alpha - 1), 4 * scale})},
      {"SoftsignGrad", dy_and_x, raw("SoftsignGrad"), reals({0.5, 0.25})},
      {"SoftplusGrad",
       {reals({2, 4}), reals({0, std::log(3.0)})},
       raw("SoftplusGrad"),
       reals({1, 3})},
  };
}

Rows batch_norm_rows() {
  // With this epsilon, the channels have the means 4 and 2, and the deviations 5 and 4.
  const Attrs training{{"epsilon", 16.0}, {"exponential_avg_factor", 0.5}};
  const Attrs serving{{"epsilon", 16.0}, {"is_training", false}};
  const auto pixels = [](const std::vector<double>& values) { return reals(values, {1, 2, 1, 2}); };
  const Tensor x = pixels({1, 2, 7, 2});
  const Tensors inputs{x, reals({5, 2}), reals({1, 0}), reals({2, -2}), reals({9, 0})};
  Rows rows;
  for (const std::string version : {"", "V2", "V3"}) {
    const std::string op = "FusedBatchNorm" + version;
    const std::string grad = "FusedBatchNormGrad" + version;
    Tensors given{pixels({1, 2, 3, 6}), x, reals({5, 2}), reals({4, 2}), reals({9, 0})};
    if (version == "V3") given.push_back(real(0));
    rows.insert(rows.end(), {{op, inputs, raw(op, training), pixels({-2, 0, 4, 0})},
                             {grad, given, raw(grad, training), pixels({-0.64, -1, 0.64, 1})}});
    if (version != "V3") continue;
    rows.insert(rows.end(), {{op, inputs, raw(op, training, 1), reals({3, 0})},
                             {op, inputs, raw(op, training, 2), reals({13.5, 0})},
                             {op, inputs, raw(op, training, 4), reals({9, 0})},
                             {op, inputs, raw(op, serving), pixels({0, 2, 6, 2})},
                             {op, inputs, raw(op, serving, 2), reals({9, 0})},
                             {grad, given, raw(grad, training, 1), reals({1.2, 0})},
                             {grad, given, raw(grad, training, 2), reals({4, 8})},
                             {grad, given, raw(grad, serving), pixels({1, 1, 3, 3})}});
  }
  const auto channels_first = [](In in) {
    return fused_batch_norm(in[0], in[1], in[2], {.epsilon = 16, .layout = Layout::channels_first})
        .images;
  };
  rows.push_back({"FusedBatchNormV3",
                  {pixels({1, 7, 2, 2}), reals({5, 2}), reals({1, 0})},
                  channels_first,
                  pixels({-2, 4, 0, 0})});
  return rows;
}

Rows response_norm_rows() {
  const auto pixel = [](const std::vector<double>& values) {
    return reals(values, {1, 1, 1, std::ssize(values)});
  };
  const auto lrn = [](const ResponseNormOptions& options) {
    return [=](In x) { return local_response_norm(x[0], options); };
  };
  return {
      {"LRN",
       {pixel({2, 2, 0, 0, 4})},
       lrn({.radius = 1, .beta = 1}),
       pixel({2 / 9.0, 2 / 9.0, 0, 0, 4 / 17.0})},
      {"LRN", {pixel({2, 2})}, lrn({}), pixel({2 / 3.0, 2 / 3.0})},
      {"LRN", {pixel({2, 4})}, lrn({.bias = 6, .alpha = 0.5, .beta = 0.75}), pixel({0.25, 0.5})},
      {"LRN", {random_tensor({2, 1, 2, 5})}, lrn({2, 2, 0.7, 0.3})},
      {"LRNGrad",
       {pixel({27, 0}), pixel({2, 2}), pixel({2 / 3.0, 2 / 3.0})},
       raw("LRNGrad"),
       pixel({5, -4})},
  };
}

const TablePart part{nn_rows, layout_and_broadcast_rows, activation_rows, batch_norm_rows,
                     response_norm_rows};

}  // namespace
}  // namespace actorflow::test
