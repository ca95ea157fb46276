#include <random>

#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

using In = const Outputs&;

int64_t count_of(const Program& program, const std::string& op) {
  return std::ranges::count(program.graph.to_def().nodes, op, &NodeDef::op);
}

TEST_CASE("pruning keeps what is needed, and forgets what was known of a feed") {
  Graph graph;
  const Output sizes = graph.constant(Tensor::of<int32_t>({2}));
  const Output y = fill(sizes, graph.constant(1.0));
  exp(y);
  const Program pruned = prune({graph, {sizes}, {y}});
  CHECK(pruned.graph.node_count() == 3);
  CHECK(pruned.fetches[0].name() == y.name());
  CHECK(pruned.fetches[0].shape() == Shape{any});
}

TEST_CASE("each pass does its own job") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {2});
  const Output scale =
      exp(graph.constant(0.0)) + cast(graph.add("Size", {x}).output(), DType::float64);
  const Program program{graph, {x}, {sin(identity(identity(x))) * scale + sin(x)}};
  const Evaluator evaluator = Runtime{1}.evaluator();

  CHECK(count_of(remove_identities(program), "Identity") == 0);
  CHECK(count_of(remove_identities(program), "Sin") == 2);
  CHECK(count_of(eliminate_common_subexpressions(remove_identities(program)), "Sin") == 1);
  const Program folded = fold_constants(program, evaluator);
  CHECK(count_of(folded, "Exp") + count_of(folded, "Size") + count_of(folded, "Cast") == 0);
  CHECK(evaluate(folded.graph.output(scale.name()), {{folded.feeds[0], {DType::float64, {2}}}})
            .item<double>() == 3);
  CHECK(optimize(program, evaluator).graph.node_count() == 5);
}

TEST_CASE("passes leave alone what is stateful, random, large, failing or a user's") {
  Graph graph;
  const Variable v = graph.variable("v", Tensor::scalar(1.0));
  const Queue queue = Queue::fifo(graph, "queue", {{DType::float64, {2}}}, 1);
  const Output one = graph.constant(1.0);
  const Program program{
      graph,
      {},
      {random_normal(sizes(graph, {})) - random_normal(sizes(graph, {})), v.read() + v.read(),
       graph.add("Shape", queue.dequeue()).output(), fill(sizes(graph, {100}), one),
       floor_div(graph.constant(1), 0), with_hook(one, [] { FAIL("it was computed"); })},
      {assign_add(v, one), assign_add(v, one)}};
  const Evaluator evaluator = Runtime{1}.evaluator();
  const Program optimized = optimize(program, evaluator);
  for (const auto* op : {"RandomStandardNormal", "ReadVariableOp", "AssignAddVariableOp"}) {
    CHECK(count_of(optimized, op) == 2);
  }
  CHECK(count_of(optimized, "QueueDequeueV2") == 1);
  CHECK(count_of(optimized, "FloorDiv") == 1);
  CHECK(count_of(fold_constants(program, evaluator, 800), "Fill") == 0);
  CHECK(count_of(fold_constants(program, evaluator, 799), "Fill") == 1);
}

/// Graphs of [2] float64 tensors, full of repeats, constants and identities for passes to find.
class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_{seed} {}

  Output grow(Outputs pool, int size, int depth) {
    for (int i = 0; i < size; ++i) pool.push_back(node(pool, depth));
    return pool.back() + pick(pool);
  }

  Graph graph;
  Output x = graph.placeholder<double>("x", {2});
  Output loose = graph.placeholder<double>("loose");
  Variable counter = graph.variable("counter", Tensor::scalar(0));

 private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  Output pick(In pool) { return pool[pool.size() - 1 - below(1 + below(pool.size()))]; }

  Output node(In pool, int depth) {
    const Output a = pick(pool);
    const Output b = pick(pool);
    switch (below(depth > 0 ? 13 : 10)) {
      case 0:
        return graph.constant(Tensor::of<double>({0.5 * below(3), -1}));
      case 1:
        return identity(a);
      case 2:
        return sin(a) + sin(a);
      case 3:
        return a * cos(b);
      case 4:
        return tanh(a - b);
      case 5:
        return reshape(a, graph.add("Shape", {b}).output());
      case 6:
        return after(group({b}), a);
      case 7:
        return after(assign_add(counter, 1), a);
      case 8:
        return a + random_uniform(sizes(graph, {2}), DType::float64);
      case 9: {
        const Branches sides = switch_on(a, sum(b) > 0);
        return merge({after(identity(sides.if_false), b), -sides.if_true}).value;
      }
      case 10: {
        const auto branch = [&] { return Outputs{grow(pool, 3, depth - 1)}; };
        return cond(sum(a) > sum(b), branch, branch)[0];
      }
      default:
        return loop(pool, a, b, depth);
    }
  }

  Output loop(In pool, const Output& a, const Output& b, int depth) {
    const int count = below(4);
    const auto body = [&](In now) {
      Outputs inner = pool;
      inner.insert(inner.end(), {now[1], now[2]});
      const Output first = grow(inner, 3, depth - 1);
      return Outputs{now[0] + 1, first, pick(inner)};
    };
    // One at a time, so that random numbers are drawn in one order.
    const Outputs last =
        while_loop({graph.constant(0), a, b}, [&](In now) { return now[0] < count; }, body,
                   {.parallel_iterations = 1});
    return last[1 + below(2)];
  }

  Output after(const Operation& operation, const Output& value) {
    const auto scope = graph.control_dependencies({operation});
    return identity(value);
  }

  std::mt19937 random_;
};

TEST_CASE("optimised and unoptimised steps agree, on random graphs with branches and loops") {
  const Runtime runtime{2};
  size_t nodes_before = 0;
  size_t nodes_after = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    INFO("seed " << seed);
    RandomGraph made{seed};
    const Output y = made.grow({made.loose, made.x}, 12, 3) + made.x;
    const Fetches fetches{y, gradients(y, {made.x})[0]};
    const auto results = [&](bool optimize, bool batch_ops) {
      Session session{made.graph,
                      {.runtime = runtime, .batch_ops = batch_ops, .optimize = optimize}};
      Tensors all;
      for (unsigned step = 1; step <= 2; ++step) {
        const Feeds feeds{{made.x, random_tensor({2}, seed + step)},
                          {made.loose, random_tensor({2}, step)}};
        std::ranges::move(session.run(feeds, fetches), std::back_inserter(all));
      }
      all.push_back(session.run({}, {made.counter})[0]);
      return all;
    };
    const Tensors plain = results(false, true);
    REQUIRE(results(true, true) == plain);
    REQUIRE(results(true, false) == plain);
    const Program program{made.graph, {made.x, made.loose}, fetches};
    nodes_before += prune(program).graph.node_count();
    nodes_after += optimize(program, runtime.evaluator()).graph.node_count();
  }
  CHECK(nodes_after < nodes_before * 9 / 10);
}

TEST_CASE("a graph 100,000 nodes deep loads and runs") {
  GraphDef def;
  for (int i = 100'000; i > 0; --i) {
    def.nodes.push_back(
        {std::to_string(i), i % 4 == 0 ? "Identity" : "Neg", {{std::to_string(i - 1)}}});
  }
  def.nodes.push_back({"0", "Placeholder", {}, {}, "", {{"dtype", DType::int32}}});
  const Graph graph{def};
  CHECK(evaluate(graph.output("99999"), {{graph.output("0"), Tensor::scalar(7)}}).item<int32_t>() ==
        7);
}

}  // namespace
}  // namespace actorflow::test
