#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

template <class Optimizer>
double fit_error(const Optimizer& optimizer) {
  Graph graph;
  const Output x = graph.constant(random_tensor({32, 2}).cast(DType::float32));
  const Output y = matmul(x, graph.constant(Tensor::of<float>({2, -3}, {2, 1}))) + 1;
  nn::Dense line{.units = 1};
  const Operation train = optimizer.minimize(mean(nn::squared_error(line(x), y)));
  Session session{graph};
  for (int i = 0; i < 400; ++i) session.run({}, {}, {train});
  CHECK(session.step() == 400);
  const auto [kernel, bias] = session.run({}, {line.kernel, line.bias});
  return distance(kernel, Tensor::of<float>({2, -3}, {2, 1})) +
         distance(bias, Tensor::of<float>({1}));
}

TEST_CASE("every optimizer fits a line") {
  CHECK(fit_error(Sgd{.learning_rate = 0.2}) < 1e-3);
  CHECK(fit_error(Momentum{.learning_rate = 0.05, .nesterov = true}) < 1e-3);
  CHECK(fit_error(Adagrad{.learning_rate = 1}) < 1e-3);
  CHECK(fit_error(RmsProp{.learning_rate = cosine_decay(0.05, 400)}) < 1e-3);
  CHECK(fit_error(Adam{.learning_rate = 0.1, .clipping = {.global_norm = 1}}) < 1e-3);
}

TEST_CASE("Adam's first steps have the length of its learning rate") {
  Graph graph;
  const Variable w = graph.variable("w", Tensor::scalar(0.0));
  const Operation train = Adam{.learning_rate = 0.5}.minimize(w * 1000);
  Session session{graph};
  for (int i = 0; i < 3; ++i) session.run({}, {}, {train});
  CHECK(session.run({}, {w})[0].item<double>() == Approx(-1.5));
}

TEST_CASE("schedules give their rates") {
  const auto at = [](const LearningRate& rate, double step) {
    return evaluate(rate.at(Graph{}.constant(step))).item<double>();
  };
  CHECK(at(exponential_decay(8, 10, 0.25), 5) == Approx(4));
  CHECK(at(exponential_decay(8, 10, 0.25, true), 19) == Approx(2));
  CHECK(at(cosine_decay(3, 10, 1), 5) == Approx(2));
  CHECK(at(cosine_decay(3, 10, 1), 15) == Approx(1));
  CHECK(at(piecewise_constant({5, 8}, {3, 2, 1}), 4) == 3);
  CHECK(at(piecewise_constant({5, 8}, {3, 2, 1}), 5) == 2);
  CHECK(at(with_warmup(2.0, 4), 0) == 0.5);
  CHECK(at(with_warmup(2.0, 4), 9) == 2);
  CHECK_THROWS_WITH(LearningRate{-1.0}, Contains("-1"));
}

TEST_CASE("gradients are clipped by value, by norm and by global norm") {
  const auto clipped = [](const Clipping& clipping) {
    Graph graph;
    const Variable a = graph.variable("a", Tensor::of<double>({3, -4}));
    const Variable b = graph.variable("b", Tensor::of<double>({12}));
    const Gradients pairs = clip(compute_gradients(l2_loss(a) + l2_loss(b)), clipping);
    return evaluate(concat({pairs[0].gradient, pairs[1].gradient}, 0));
  };
  CHECK(distance(clipped({.value = 3.5}), Tensor::of<double>({3, -3.5, 3.5})) < 1e-12);
  CHECK(distance(clipped({.norm = 10}), Tensor::of<double>({3, -4, 10})) < 1e-12);
  CHECK(distance(clipped({.global_norm = 6.5}), Tensor::of<double>({1.5, -2, 6})) < 1e-12);
}

TEST_CASE("initializers have the variance that they promise") {
  const auto variance = [](const nn::Initializer& initializer) {
    return evaluate(mean(square(initializer(Graph{}, DType::float64, {5, 5, 20, 80}))))
        .item<double>();
  };
  CHECK(variance(nn::glorot_uniform()) == Approx(2.0 / (25 * 100)).epsilon(0.03));
  CHECK(variance(nn::he_normal()) == Approx(2.0 / (25 * 20)).epsilon(0.03));
}

TEST_CASE("dropout drops its share and keeps the mean") {
  Graph graph;
  const Output dropped = nn::dropout(fill(sizes(graph, {100'000}), graph.constant(1.0F)), 0.4);
  CHECK(evaluate(mean(dropped)).item<float>() == Approx(1).epsilon(0.01));
  CHECK(evaluate(mean(sign(dropped))).item<float>() == Approx(0.6).epsilon(0.01));
  CHECK_THROWS_WITH(nn::dropout(dropped, 1), Contains("below 1"));
}

TEST_CASE("batch norm learns its statistics in training steps only") {
  Graph graph;
  const Output x = graph.constant(Tensor::of<double>({1, 5}, {2, 1}));
  nn::BatchNorm norm{.momentum = 0.5, .epsilon = 1e-12};
  const Output training = norm(x, true);
  const Output serving = norm(x, false);
  const Operation train = Sgd{.learning_rate = 0.0}.minimize(sum(training));
  Session session{graph};
  CHECK(distance(session.run({}, {training})[0], Tensor::of<double>({-1, 1}, {2, 1})) < 1e-9);
  CHECK(session.run({}, {norm.moving_mean})[0].item<double>() == 0);
  session.run({}, {}, {train});
  CHECK(session.run({}, {norm.moving_mean})[0].item<double>() == 1.5);
  CHECK(session.run({}, {norm.moving_variance})[0].item<double>() == 2.5);
  CHECK(as_doubles(session.run({}, {serving})[0])[1] == Approx(3.5 / std::sqrt(2.5)));
}

TEST_CASE("losses stay finite on extreme logits") {
  Graph graph;
  const Output logits = graph.constant(Tensor::of<float>({1e4, -1e4}, {1, 2}));
  const Output labels = graph.constant(Tensor::of<float>({0, 1}, {1, 2}));
  CHECK(evaluate(softmax_cross_entropy(logits, labels)).item<float>() == 2e4);
  CHECK(as_doubles(evaluate(nn::sigmoid_cross_entropy(logits, labels))) == std::vector{1e4, 1e4});
  CHECK_THROWS_WITH(nn::squared_error(logits, reshape(labels, {2})), Contains("[2]"));
}

TEST_CASE("a loss does not broadcast targets whose shape is known only in the step") {
  Graph graph;
  const Output targets = graph.placeholder<float>("targets");
  const Output loss = nn::squared_error(graph.constant(Tensor{DType::float32, {3, 1}}), targets);
  CHECK_THROWS_WITH(evaluate(loss, {{targets, Tensor{DType::float32, {3}}}}),
                    Contains("must agree"));
}

TEST_CASE("Adam trains 16-bit variables") {
  Graph graph;
  const Variable w =
      graph.variable("w", Tensor::scalar(1).cast(GENERATE(DType::bfloat16, DType::float16)));
  const Operation train = Adam{.learning_rate = 0.1}.minimize(square(w));
  Session session{graph};
  for (int i = 0; i < 3; ++i) session.run({}, {}, {train});
  CHECK(as_doubles(session.run({}, {w})[0])[0] == Approx(0.7).margin(0.02));
}

}  // namespace
}  // namespace actorflow::test
