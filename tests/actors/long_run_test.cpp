// A long run reuses slots and shares kernels between its ops. Neither may show in the results.
#include <rapidcheck.h>

#include "actors/plan/slot_reuse.hpp"
#include "tests/support/floats.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("a chain takes turns between two slots, besides its input's and its result's") {
  constexpr uint32_t length = 100;
  Block block{.initial_slots = Tensors(length + 1)};
  Unit& run = block.units.emplace_back();
  for (uint32_t slot = 0; slot < length; ++slot) {
    run.instructions.push_back({.inputs = {{.slot = slot}},
                                .first_output = slot + 1,
                                .output_count = 1,
                                .releases = {slot}});
  }
  reuse_slots(block);
  CHECK(block.filled_slots == std::vector<uint32_t>{0, 1, 2, length});
}

TEST_CASE("a value lasts until its last use, however a run reuses slots") {
  CHECK(rc::check([] {
    const auto below = [](size_t end) {
      return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, end));
    };
    // Each value is worked out here too, for both sides of the branches.
    struct Value {
      Output output;
      std::array<int64_t, 2> expected;
    };
    Graph graph;
    const Output x = graph.placeholder<int64_t>("x", {});
    const Output choice = graph.placeholder<bool>("choice", {});
    constexpr int64_t prime = 10'007;
    std::vector<Value> values{{x, {3, 3}}};
    for (size_t count = below(60); count > 0; --count) {
      const Value a = values[values.size() - 1 - below(std::min<size_t>(values.size(), 3))];
      const Value b = values[below(values.size())];
      const bool branches = below(5) == 0;
      const auto product = [&] { return a.output * b.output + 1; };
      const auto total = [&] { return a.output + b.output + 2; };
      const Output result = branches ? cond(
                                           choice, [&] { return Outputs{product()}; },
                                           [&] { return Outputs{total()}; })[0]
                                     : product();
      const auto expected = [&](bool side) {
        const int64_t one = a.expected[side ? 1 : 0];
        const int64_t other = b.expected[side ? 1 : 0];
        return (branches && !side ? one + other + 2 : one * other + 1) % prime;
      };
      values.push_back({floor_mod(result, prime), {expected(false), expected(true)}});
    }
    const std::array fetched{values.back(), values[below(values.size())]};
    Session session{graph, {.optimize = below(2) == 0}};
    for (const bool side : {true, false, true}) {
      const Tensors results =
          session.run({{x, Tensor::scalar<int64_t>(3)}, {choice, Tensor::scalar(side)}},
                      Fetches{fetched[0].output, fetched[1].output});
      for (size_t i = 0; i < fetched.size(); ++i)
        RC_ASSERT(results[i].item<int64_t>() == fetched[i].expected[side ? 1 : 0]);
    }
  }));
}

TEST_CASE("ops of one kind keep their own attributes, dtypes, shapes and constants") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, any});
  const Output turned = transpose(x, {1, 0});
  const Output doubles = cast(x, DType::float64);
  const Fetches fetches{leaky_relu(x, 0.1),
                        leaky_relu(x, 0.7),
                        leaky_relu(turned, 0.1),
                        leaky_relu(doubles, 0.1),
                        cast(x * 9, DType::int32),
                        cast(doubles * 9, DType::int32),
                        sum(x, {0}),
                        sum(x, {1}),
                        sum(turned, {0}),
                        transpose(x, {0, 1}),
                        matmul(x, x, {.transpose_a = true}),
                        matmul(x, x, {.transpose_b = true}),
                        matmul(turned, turned, {.transpose_a = true})};
  Session together{graph, {.optimize = false}};
  for (const Shape& shape : {Shape{3, 3}, Shape{2, 5}, Shape{5, 2}, Shape{3, 3}}) {
    const Feeds feeds{{x, floats(shape)}};
    const Tensors results = together.run(feeds, fetches);
    for (size_t i = 0; i < fetches.size(); ++i) CHECK(results[i] == evaluate(fetches[i], feeds));
  }
}

TEST_CASE("an error in one of several alike ops names that one, and the next step works") {
  Graph graph;
  const Output x = graph.placeholder<int32_t>("x", {});
  Output result = x;
  for (int i = 0; i < 5; ++i)
    result = graph.add("FloorDiv", {result, x - i}, {}, "by_x_minus_" + std::to_string(i)).output();
  Session session{graph, {.optimize = false}};
  CHECK_THROWS_WITH(session.run({{x, Tensor::scalar(3)}}, {result}), Contains("by_x_minus_3"));
  CHECK(session.run({{x, Tensor::scalar(-1)}}, {result})[0] == Tensor::scalar(0));
}

}  // namespace
}  // namespace actorflow::test
