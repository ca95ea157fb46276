// Embeddings, and the updates that touch only some rows of a variable.
#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// A table after three steps that use rows 1, 3 and 3 again. The gradient is dense if `dense`.
template <class Optimizer>
Tensor trained_table(const Optimizer& optimizer, bool dense) {
  Graph graph;
  const Variable table = graph.variable("table", random_tensor({5, 2}));
  const Output ids = graph.constant(ints({3, 1, 3}));
  const Output rows =
      dense ? matmul(one_hot(ids, 5, DType::float64), table) : gather_rows(table, ids);
  const Gradients pairs =
      compute_gradients(l2_loss(rows - graph.constant(random_tensor({3, 2}, 2))));
  CHECK(sparse_rows_of(clip(pairs, optimizer.clipping)[0].gradient).has_value() != dense);
  const Operation train = optimizer.apply(pairs);
  Session session{graph};
  for (int i = 0; i < 3; ++i) session.run({}, {}, {train});
  return session.run({}, {table})[0];
}

TEST_CASE("sparse updates equal dense ones while the same rows are used") {
  const auto check = [](const auto& optimizer) {
    const Tensor sparse = trained_table(optimizer, false);
    CHECK(distance(sparse, trained_table(optimizer, true)) < 1e-12);
    CHECK(distance(sparse, random_tensor({5, 2})) > 1e-4);
  };
  check(Sgd{});
  check(Momentum{.nesterov = true});
  check(Adagrad{});
  check(RmsProp{.momentum = 0.5});
  check(Adam{});
  check(Sgd{.clipping = {.value = 0.1}});
  check(Adagrad{.clipping = {.norm = 0.2, .global_norm = 0.1}});
  // A dense step of FTRL resets the weights that have had no gradient.
  const Ftrl ftrl{.learning_rate = 0.5, .l1 = 0.01, .l2 = 0.1};
  CHECK(distance(trained_table(ftrl, false).rows(3, 4), trained_table(ftrl, true).rows(3, 4)) <
        1e-12);
}

TEST_CASE("a sparse update takes each of many rows once, and repeated ones in order") {
  const int64_t count = GENERATE(1, 15, 16, 17, 1000);
  Graph graph;
  const Variable table = graph.variable("table", Tensor{DType::float32, {7, 20}});
  const Variable velocity = graph.variable("velocity", Tensor{DType::float32, {7, 20}});
  const Tensor ids = random_tensor({count}, 1, 0, 7).cast(DType::int32);
  const Tensor gradient = random_tensor({count, 20}, 2).cast(DType::float32);
  const Operation update =
      graph.add("ResourceSparseApplyMomentum",
                {table.handle(), velocity.handle(), graph.constant(1.0F), graph.constant(gradient),
                 graph.constant(ids), graph.constant(0.5F)});
  Session session{graph, {.runtime = Runtime{3}}};
  session.run({}, {}, {update});

  std::vector<float> weights(7 * 20);
  std::vector<float> speeds(weights.size());
  for (int64_t i = 0; i < count * 20; ++i) {
    const int64_t at = ids.values<int32_t>()[i / 20] * 20 + i % 20;
    speeds[at] = speeds[at] * 0.5F + gradient.values<float>()[i];
    weights[at] -= speeds[at];
  }
  CHECK(session.run({}, {table})[0].to_vector<float>() == weights);
}

TEST_CASE("lazy Adam leaves a row alone in a step that does not use it") {
  Graph graph;
  const Output ids = graph.placeholder<uint8_t>("ids", {any, 1});
  nn::Embedding embedding{.vocabulary = 2, .units = 1, .initializer = nn::zeros()};
  const Operation train = Adam{.learning_rate = 0.5}.minimize(sum(embedding(ids)));
  Session session{graph};
  for (const uint8_t id : {0, 1, 1})
    session.run({{ids, Tensor::of<uint8_t>({id}, {1, 1})}}, {}, {train});
  CHECK(as_doubles(session.run({}, {embedding.table})[0])[0] == Approx(-0.5));
}

TEST_CASE("a step on a large embedding neither copies its table nor makes a dense gradient") {
  constexpr int64_t vocabulary = 1 << 17;
  constexpr int64_t units = 16;
  Graph graph;
  const Output ids = graph.placeholder<int32_t>("ids");
  nn::Embedding embedding{.vocabulary = vocabulary, .units = units};
  const Output loss = l2_loss(embedding(ids)) + sum(embedding(ids + 1));
  const Operation train = Adam{.clipping = {.global_norm = 1}}.minimize(loss);
  // The table and its two slots leave no room for a fourth tensor of their size.
  const Runtime runtime{1, vocabulary * units * sizeof(float) * 39 / 10};
  Session session{graph, {.runtime = runtime}};
  const Feeds feeds{{ids, Tensor::of<int32_t>({7, 99'999, 7, 0}, {2, 2})}};
  const float first = session.run(feeds, {loss}, {train})[0].item<float>();
  CHECK(session.run(feeds, {loss}, {train})[0].item<float>() < first);
  CHECK(runtime.stats().variable_copies == 0);
  CHECK(error_of([&] { session.run(feeds, gradients(loss, {embedding.table})); }).code() ==
        ErrorCode::resource_exhausted);
}

TEST_CASE("FTRL makes the weights that do not matter exactly zero") {
  Graph graph;
  const Variable w = graph.variable("w", reals({0, 0}));
  const Output loss = sum(square(w - 1) * graph.constant(reals({1, 1e-4})));
  const Operation train = Ftrl{.learning_rate = 1, .l1 = 0.1}.minimize(loss);
  Session session{graph};
  for (int i = 0; i < 100; ++i) session.run({}, {}, {train});
  const std::vector<double> weights = as_doubles(session.run({}, {w})[0]);
  CHECK(weights[0] == Approx(1).margin(0.01));
  CHECK(weights[1] == 0);
  Session stopped{graph};
  stopped.run({}, {}, {Ftrl{.learning_rate = 0.0}.minimize(loss)});
  CHECK(as_doubles(stopped.run({}, {w})[0]) == std::vector<double>{0, 0});
  CHECK_THROWS_WITH(Ftrl{.l1 = -1}.minimize(loss), Contains("negative"));
}

TEST_CASE("an index out of range changes no variable") {
  Graph graph;
  const Variable other = graph.variable("other", real(1));
  const Variable table = graph.variable("table", reals({1, 2}));
  const Output ids = graph.placeholder<int32_t>("ids", {2});
  const Output sparse = densify({ids, graph.constant(reals({1, 1}))}, graph.constant(2));
  const Operation train = Sgd{}.apply({{other, graph.constant(1.0)}, {table, sparse}});
  const Operation scatter = scatter_add(table, ids, 1);
  Session session{graph};
  const Feeds feeds{{ids, ints({0, GENERATE(2, -1)})}};
  CHECK_THROWS_WITH(session.run(feeds, {}, {train}), Contains("out of range"));
  CHECK_THROWS_WITH(session.run(feeds, {}, {scatter}), Contains("out of range"));
  CHECK_THROWS_WITH(session.run(feeds, {gather_rows(table, ids)}), Contains("ResourceGather"));
  CHECK(session.run({}, {table})[0] == reals({1, 2}));
  CHECK(session.run({}, {other})[0] == real(1));
}

TEST_CASE("updates of a variable whose shape is open check the shape that it has") {
  Graph graph;
  const Variable v = graph.variable("v", DType::float64, Shape::unknown());
  const Output value = graph.placeholder<double>("value");
  const Output last = graph.constant(ints({2}));
  const Operation set = assign(v, value);
  const Operation set_alike =
      add("AssignVariableOp", {v.handle(), value}, {{"validate_shape", true}});
  const Operation descend =
      add("ResourceApplyGradientDescent", {v.handle(), graph.constant(1.0), value});
  const Operation bump = scatter_add(v, last, 1);
  const Output lookup = gather_rows(v, last);
  const Feeds three{{value, reals({1, 2, 3})}};
  Session session{graph};
  CHECK_THROWS_WITH(session.run({}, {lookup}), Contains("uninitialised"));
  session.run(three, {}, {set_alike});
  session.run({}, {}, {bump});
  CHECK(session.run({}, {lookup})[0] == reals({4}));
  session.run(three, {}, {descend});

  session.run({{value, reals({1, 2})}}, {}, {set});
  CHECK(session.run({}, {variable_shape(v)})[0] == ints({2}));
  for (const Operation& misfit : {set_alike, descend, assign_add(v, value)}) {
    CHECK_THROWS_WITH(session.run(three, {}, {misfit}), Contains("[2]") && Contains("[3]"));
  }
  CHECK_THROWS_WITH(session.run({}, {}, {bump}), Contains("out of range"));
  CHECK_THROWS_WITH(session.run({}, {lookup}), Contains("ResourceGather"));
}

TEST_CASE("a scatter over several threads takes repeated rows in order") {
  Graph graph;
  const Variable table = graph.variable("table", Tensor{DType::int32, {100, 64}});
  const Output positions = range(0, graph.constant(5000));
  const Output values = broadcast_to(expand_dims(positions, 1), sizes(graph, {5000, 64}));
  Session session{graph, {.runtime = Runtime{3}}};
  session.run({}, {}, {scatter_update(table, floor_mod(positions, 100), values)});
  CHECK(session.run({}, {min(table, {1})})[0] == evaluate(range(4900, graph.constant(5000))));
}

}  // namespace
}  // namespace actorflow::test
