// What a plan does to go faster must not show in the results.
#include <rapidcheck.h>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

Tensor floats(const Shape& shape, unsigned seed = 1) {
  return random_tensor(shape, seed).cast(DType::float32);
}

/// With each op a message of its own, which rules out fusions and shortcuts.
Tensors one_by_one(const Graph& graph, const Feeds& feeds, const Fetches& fetches) {
  return Session{graph, {.runtime = Runtime{1}, .batch_ops = false}}.run(feeds, fetches);
}

uint64_t buffers_for(const Graph& graph, const Feeds& feeds, const Output& fetch, bool optimize) {
  Session session{graph, {.optimize = optimize}};
  const uint64_t before = session.runtime().stats().system_allocations;
  session.run(feeds, {fetch});
  return session.runtime().stats().system_allocations - before;
}

size_t below(size_t limit) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, limit)); }

/// Never NaN, whose sign could depend on the order of operands.
Output random_op(const Outputs& made, const Output& square) {
  const auto recent = [&] { return made[made.size() - 1 - below(3)]; };
  const auto times_square = [&](const Output& x) {
    return x.graph().add("BatchMatMulV2", {x, square}).output();
  };
  const Output a = recent();
  const Output b = made[below(made.size())];
  const std::vector<std::function<Output()>> choices{
      [&] { return a + b; },
      [&] { return b - a; },
      [&] { return tanh(a * b); },
      [&] { return a / (abs(b) + 1); },
      [&] { return maximum(a, b); },
      [&] { return relu(a); },
      [&] { return exp(-sigmoid(a)); },
      [&] { return identity(a); },
      [&] { return a.graph().add("Erfc", {a}).output(); },
      [&] {
        return a.graph().add("AddN", {a + made[0], made[0], b - made[0]}).output();
      },
      [&] { return sin(times_square(a + made[0]) + b); },
      [&] {
        const Output product = times_square(a - made[0]);
        return a.graph().add("AddN", {made[0], relu(product), product}).output();
      }};
  return choices[below(choices.size())]();
}

TEST_CASE("fused ops give the bits that they give one by one") {
  CHECK(rc::check([] {
    const auto rows = static_cast<int64_t>(1 + below(40));
    const auto columns = static_cast<int64_t>(1 + below(below(3) == 0 ? 400 : 30));
    const bool knows_sizes = below(2) == 0;
    Graph graph;
    Feeds feeds;
    Outputs made;
    for (const Shape& shape : std::vector<Shape>{
             {2, rows, columns}, {}, {columns}, {rows, 1}, {2, 1, columns}, {2, rows, columns}}) {
      made.push_back(
          graph.placeholder<float>("x", knows_sizes ? shape : Shape::of_rank(shape.rank())));
      feeds.push_back({made.back(), floats(shape, made.size())});
    }
    const auto batches = static_cast<int64_t>(1 + below(2));
    const Output square = graph.constant(floats({batches, columns, columns}));
    Fetches fetches;
    for (size_t left = 1 + below(14); left > 0; --left) {
      made.push_back(random_op(made, square));
      if (left == 1 || below(5) == 0) fetches.push_back(made.back());
    }
    Session session{graph, {.runtime = Runtime{3}}};
    const Tensors expected = one_by_one(graph, feeds, fetches);
    for (int step = 0; step < 2; ++step) RC_ASSERT(session.run(feeds, fetches) == expected);
  }));
}

TEST_CASE("a fusion needs no memory for what only it uses") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 50});
  const Output y = tanh(matmul(x, x)) * exp(x) + sigmoid(x) * relu(x);
  const Feeds feeds{{x, floats({50, 50})}};
  CHECK(buffers_for(graph, feeds, y, true) == 1);
  CHECK(buffers_for(graph, feeds, y, false) == 3);
}

TEST_CASE("an error within a fusion names its own node, and the next step works") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any});
  const Output y = graph.placeholder<float>("y", {any});
  const Output result = relu(graph.add("Sub", {exp(x), y}).output()) * 2;
  Session session{graph};
  CHECK_THROWS_WITH(session.run({{x, floats({3})}, {y, floats({4})}}, {result}),
                    Contains("Sub \"Sub\""));
  for (const int64_t size : {3, 1, 0, 5, 6, 7, 3}) {
    const Feeds feeds{{x, floats({size})}, {y, floats({1}, 2)}};
    CHECK(session.run(feeds, {result})[0] == one_by_one(graph, feeds, {result})[0]);
  }
}

TEST_CASE("the live parts of a fusion run when others are dead") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {4});
  const Output choice = graph.placeholder<bool>("choice", {});
  const Branches sides = switch_on(x, choice);
  const Output shared = exp(x);
  const Output taken = identity(identity(sides.if_true) * shared) + 1;
  const Fetches fetches{shared, merge({taken, -sides.if_false}).value};
  Session session{graph};
  for (const bool value : {true, false, true}) {
    const Feeds feeds{{x, floats({4})}, {choice, Tensor::scalar(value)}};
    CHECK(session.run(feeds, fetches) == one_by_one(graph, feeds, fetches));
  }
}

TEST_CASE("a product that is only waited for is not computed, but a target or a check is") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {20, 20});
  const auto after = [&](const Output& first) {
    const Graph::Scope scope = graph.control_dependencies({first.operation()});
    return identity(x);
  };
  const Output waits = after(relu(matmul(x, x)));
  CHECK(buffers_for(graph, {{x, floats({20, 20})}}, waits, true) == 0);
  CHECK(buffers_for(graph, {{x, floats({20, 20})}}, waits, false) == 1);
  Session session{graph};
  session.run({{x, floats({20, 20})}}, {}, {matmul(x, x).operation()});
  CHECK(session.runtime().stats().system_allocations == 1);
  CHECK_THROWS_WITH(evaluate(after(check_numerics(log(x), "logs")), {{x, floats({20, 20})}}),
                    Contains("logs"));
}

TEST_CASE("a loop's products see each change of their weights") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {8, 24});
  const Output fed = graph.placeholder<float>("fed", {24, 24});
  const Variable changing = graph.variable("changing", floats({24, 24}, 3));
  const auto three_times = [&](const Outputs& values,
                               const std::function<Outputs(const Outputs&)>& body) {
    Outputs all{values[0], values[1], graph.constant(Tensor::scalar(0))};
    return while_loop(
        all, [](const Outputs& v) { return v[2] < 3; },
        [&](const Outputs& v) {
          const Outputs next = body(v);
          return Outputs{tanh(next[0]), next[1], v[2] + 1};
        })[0];
  };
  const auto inner = [&](const Outputs& outer) {
    const auto times_outer = [&](const Outputs& v) {
      return Outputs{matmul(v[0], outer[1]), v[1]};
    };
    return Outputs{three_times(outer, times_outer), sin(outer[1])};
  };
  const auto rewriting = [&](const Outputs& v) {
    const Graph::Scope scope = graph.control_dependencies({assign(changing, v[1])});
    return Outputs{matmul(v[0], changing.read()), sin(v[1])};
  };
  const Fetches fetches{three_times({x, fed},
                                    [&](const Outputs& v) {
                                      return Outputs{matmul(v[0], fed), v[1]};
                                    }),
                        three_times({x, fed},
                                    [](const Outputs& v) {
                                      return Outputs{matmul(v[0], v[1]), v[1]};
                                    }),
                        three_times({x, fed},
                                    [](const Outputs& v) {
                                      return Outputs{matmul(v[0], v[1]), -v[1]};
                                    }),
                        three_times({x, fed}, inner), three_times({x, fed}, rewriting)};
  Session session{graph};
  for (const unsigned seed : {4, 5}) {
    const Feeds feeds{{x, floats({8, 24})}, {fed, floats({24, 24}, seed)}};
    CHECK(session.run(feeds, fetches) == Session{graph, {.optimize = false}}.run(feeds, fetches));
  }
}

}  // namespace
}  // namespace actorflow::test
