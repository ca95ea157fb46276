#include <malloc.h>

#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

using In = const Outputs&;

/// `body` on `x`, `count` times.
Output repeated(const Output& x, const Operand& count,
                const std::function<Output(const Output& x, const Output& i)>& body,
                const LoopOptions& options = {}) {
  return while_loop(
      {x.graph().constant(0), x}, [&](In now) { return now[0] < count; },
      [&](In now) {
        return Outputs{now[0] + 1, body(now[1], now[0])};
      },
      options)[1];
}

Output either(const Output& predicate, const std::function<Output()>& yes,
              const std::function<Output()>& no) {
  return cond(
      predicate, [&] { return Outputs{yes()}; }, [&] { return Outputs{no()}; })[0];
}

Output after(const Operation& operation, const Output& x) {
  const auto scope = x.graph().control_dependencies({operation});
  return identity(x);
}

size_t heap_in_use() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

void require_gradient_is_right(const Output& y, const Output& x, const Tensor& at) {
  const Output loss = sum(y);
  const Output found = gradients(loss, {x})[0];
  for (const bool batch_ops : {true, false}) {
    Session session{y.graph(), {.batch_ops = batch_ops}};
    Tensor numeric{DType::float64, at.shape()};
    for (int64_t i = 0; i < at.size(); ++i) {
      for (const double shift : {1e-6, -1e-6}) {
        Tensor moved = at;
        moved.mutable_values<double>()[i] += shift;
        numeric.mutable_values<double>()[i] +=
            session.run({{x, moved}}, {loss})[0].item<double>() / (2 * shift);
      }
    }
    CHECK(distance(session.run({{x, at}}, {found})[0], numeric) < 1e-6);
  }
}

TEST_CASE("only the chosen branch runs") {
  Graph graph;
  const Output choice = graph.placeholder<bool>("choice", {});
  const Variable runs = graph.variable("runs", Tensor::scalar(0));
  const Output one = graph.constant(1);
  Output inside;
  const Output y = either(
      choice, [&] { return inside = after(assign_add(runs, 1), one); },
      [&] { return floor_div(one, 0); });
  Session session{graph};
  CHECK(session.run({{choice, Tensor::scalar(true)}}, {y})[0].item<int32_t>() == 1);
  CHECK_THROWS_WITH(session.run({{choice, Tensor::scalar(false)}}, {y}),
                    Contains("cond/FloorDiv") && Contains("division by zero"));
  CHECK_THROWS_WITH(session.run({{choice, Tensor::scalar(false)}}, {inside}),
                    Contains("not taken"));
  CHECK(session.run({}, {runs})[0].item<int32_t>() == 1);
}

TEST_CASE("an update in a branch that is not taken is no training step") {
  Graph graph;
  const Output trains = graph.placeholder<bool>("trains", {});
  const Variable v = graph.variable("v", Tensor::scalar(1.0));
  const Output y = either(
      trains, [&] { return after(Sgd{.learning_rate = 0.25}.minimize(square(v)), v); },
      [&] { return Output{v}; });
  Session session{graph};
  for (const bool choice : {false, true, false})
    session.run({{trains, Tensor::scalar(choice)}}, {y});
  CHECK(session.step() == 1);
  CHECK(session.run({}, {v})[0].item<double>() == 0.5);
}

TEST_CASE("a loop sees its own changes to a variable, and fresh random numbers") {
  const bool batch_ops = GENERATE(true, false);
  Graph graph;
  const Variable v = graph.variable("v", Tensor::scalar(1.0));
  const Output count = graph.placeholder<int32_t>("count", {});
  const Output total = repeated(graph.constant(0.0), count, [&](const Output& sum, const Output&) {
    const auto in_order = graph.control_dependencies({sum});
    const auto doubled = graph.control_dependencies({assign(v, 2 * v.read())});
    return sum + v.read();
  });
  const auto draw = [&](In, In) { return Scan{{}, {random_uniform(sizes(graph, {}))}}; };
  const Output draws = scan({}, {graph.constant(Tensor{DType::int32, {2}})}, draw).outputs[0];
  const Operation train = Sgd{}.minimize(v * cast(sum(draws), DType::float64));

  Session session{graph, {.batch_ops = batch_ops}};
  CHECK(session.run({{count, Tensor::scalar(0)}}, {total})[0].item<double>() == 0);
  CHECK(session.run({{count, Tensor::scalar(3)}}, {total})[0].item<double>() == 2 + 4 + 8);
  for (const Targets& targets : {Targets{}, Targets{train}}) {
    const auto numbers = session.run({}, {draws}, targets)[0].to_vector<float>();
    CHECK(numbers[0] != numbers[1]);
  }
}

TEST_CASE("gradients flow through loops and branches within each other") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", GENERATE(Shape{3}, Shape::unknown()));
  const Tensor at = Tensor::of<double>({0.3, -0.7, 1.1});
  const auto mix = [&](const Output& y, const Output& i) {
    return either(
        equal(floor_mod(i, 2), 0), [&] { return sin(y) * x; }, [&] { return y + square(x); });
  };
  const auto inner_loop = [&](const Output& y, const Output& i) {
    return repeated(tanh(y), i, mix);
  };

  SECTION("a loop in a loop, whose length varies from none") {
    require_gradient_is_right(repeated(x, 4, inner_loop), x, at);
  }
  SECTION("a loop in a branch in a loop") {
    const auto body = [&](const Output& y, const Output& i) {
      return either(
          i > 1, [&] { return inner_loop(y, i); }, [&] { return y * x; });
    };
    require_gradient_is_right(repeated(cos(x), 4, body), x, at);
  }
  SECTION("a branch that does not use x") {
    const auto unrelated = [&] { return graph.constant(at); };
    require_gradient_is_right(either(
                                  sum(x) > 9, [&] { return repeated(x, 3, mix); }, unrelated),
                              x, at);
  }
  SECTION("a value that grows") {
    const auto grow = [&](const Output& y, const Output&) {
      return concat({sin(y), x * sum(y)}, 0);
    };
    require_gradient_is_right(repeated(x, 3, grow, {.shapes = {{}, {any}}}), x, at);
  }
  SECTION("a scan") {
    const auto step = [&](In state, In rows) {
      return Scan{{sin(state[0]) + rows[0]}, {state[0] * rows[0] * x}};
    };
    const Scan all = scan({sum(x)}, {x}, step);
    require_gradient_is_right(square(all.outputs[0]) + all.state[0], x, at);
  }
  SECTION("a gradient of nested loops") {
    require_gradient_is_right(gradients(repeated(x, 3, inner_loop), {x})[0], x, at);
  }
  SECTION("a gradient that is taken inside a loop") {
    const auto descend = [&](const Output& y, const Output&) {
      return y - 0.1 * gradients(sum(repeated(y, 2, mix)), {y})[0];
    };
    require_gradient_is_right(repeated(x, 3, descend), x, at);
  }
}

TEST_CASE("a loop of a million iterations runs in constant memory") {
  Graph graph;
  const Output count = graph.placeholder<int32_t>("count", {});
  const Output total =
      repeated(graph.constant(int64_t{0}), count,
               [](const Output& sum, const Output& i) { return sum + cast(i, DType::int64); });
  Session session{graph, {.runtime = Runtime{1, 4096}}};
  session.run({{count, Tensor::scalar(10)}}, {total});
  const uint64_t buffers = session.runtime().stats().system_allocations;
  const size_t before = heap_in_use();
  size_t most = 0;
  auto result = session.run_future({{count, Tensor::scalar(1'000'000)}}, {total});
  while (result.wait_for(5ms) != std::future_status::ready) most = std::max(most, heap_in_use());
  CHECK(result.get().value()[0].item<int64_t>() == 499'999'500'000);
  CHECK(session.runtime().stats().system_allocations <= buffers + 1);
  CHECK(most < before + 500'000);
}

TEST_CASE("iterations that wait overlap, up to their bound") {
  const int64_t bound = GENERATE(1, 3);
  std::mutex mutex;
  std::vector<AsyncCall> calls;
  const auto waiting = [&] {
    const std::lock_guard lock{mutex};
    return std::ssize(calls);
  };
  const AsyncKernel park = [&](AsyncCall call) {
    const std::lock_guard lock{mutex};
    calls.push_back(std::move(call));
  };
  Graph graph;
  const Output total =
      repeated(graph.constant(0), 6,
               [&](const Output& sum, const Output& i) { return sum + with_async_kernel(i, park); },
               {.parallel_iterations = bound});
  Session session{graph};
  auto result = session.run_future({}, {total});
  for (int64_t left = 6; left > 0; left -= bound) {
    REQUIRE(eventually([&] { return waiting() >= bound; }));
    std::this_thread::sleep_for(20ms);
    std::unique_lock lock{mutex};
    CHECK(std::ssize(calls) == bound);
    const auto batch = std::exchange(calls, {});
    lock.unlock();
    for (size_t i = batch.size(); i-- > 0;) batch[i].finish(batch[i].inputs());
  }
  CHECK(result.get().value()[0].item<int32_t>() == 15);
}

TEST_CASE("two loops of one step can talk through a queue") {
  Graph graph;
  const Queue queue = Queue::fifo(graph, "queue", {{DType::int32, {}}}, 1);
  const Output zero = graph.constant(0);
  const Output received = repeated(
      zero, 100, [&](const Output& sum, const Output&) { return sum + queue.dequeue()[0]; });
  const Output sent = repeated(
      zero, 100, [&](const Output& x, const Output& i) { return after(queue.enqueue({i}), x); });
  Session session{graph};
  for (int i = 0; i < 3; ++i) CHECK(session.run({}, {received}, {sent})[0].item<int32_t>() == 4950);
  CHECK(error_of([&] { session.run({}, {received}, {}, RunOptions::within(10ms)); }).code() ==
        ErrorCode::deadline_exceeded);
}

TEST_CASE("a loop that never ends can be stopped, and one that fails leaves its session usable") {
  const bool batch_ops = GENERATE(true, false);
  Graph graph;
  const Output start = graph.placeholder<int32_t>("start", {});
  const Output endless = while_loop(
      {start}, [](In now) { return not_equal(now[0], 1); },
      [](In now) { return Outputs{now[0] + 0 * floor_div(1, now[0])}; })[0];
  Session session{graph, {.batch_ops = batch_ops}};
  const auto run = [&](int32_t from) {
    return session.run({{start, Tensor::scalar(from)}}, {endless}, {},
                       RunOptions::within(from == 2 ? 20ms : 60s));
  };
  CHECK(error_of([&] { run(2); }).code() == ErrorCode::deadline_exceeded);
  CHECK_THROWS_WITH(run(0), Contains("while/FloorDiv"));
  CHECK(run(1)[0].item<int32_t>() == 1);
}

TEST_CASE("mistakes in loops are named") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {2});
  const Output any_length = graph.placeholder<float>("any_length", {any});
  Output inside;
  Output other;
  const Output y = repeated(x, 2, [&](const Output& now, const Output&) { return inside = -now; });
  repeated(x, 2, [&](const Output& now, const Output&) { return other = -now; });
  const Output changed = repeated(x, 2, [&](const Output&, const Output&) { return any_length; });
  const Tensor two{DType::float32, {2}};
  Session session{graph};

  CHECK_THROWS_WITH(inside + other, Contains("two loops"));
  CHECK_THROWS_WITH(session.run({{x, two}}, {inside}), Contains("inside the loop \"while/\""));
  CHECK_THROWS_WITH(session.run({{inside, two}}, {y}), Contains("cannot feed"));
  CHECK_THROWS_WITH(gradients(y, {inside}), Contains("inside a loop"));
  CHECK_THROWS_WITH(repeated(x, 2,
                             [](const Output& now, const Output&) {
                               return concat({now, now}, 0);
                             }),
                    Contains("is float32 [2], but its body gives float32 [4]"));
  CHECK_THROWS_WITH(session.run({{x, two}, {any_length, {DType::float32, {3}}}}, {changed}),
                    Contains("must stay float32 [2]"));
  const auto pair_up = [](In, In rows) { return Scan{{}, {rows[0] + rows[1]}}; };
  CHECK_THROWS_WITH(session.run({{x, two}, {any_length, {DType::float32, {3}}}},
                                {scan({}, {x, any_length}, pair_up).outputs[0]}),
                    Contains("out of range"));
}

TEST_CASE("lists cannot nest without bound, and a long one is not copied as it grows") {
  Graph graph;
  const TensorType nested{DType::variant, {}};
  const Output deep = repeated(TensorList::empty(graph, nested).value(), 100'000,
                               [&](const Output& list, const Output&) {
                                 return TensorList::empty(graph, nested).push_back(list).value();
                               });
  CHECK_THROWS_WITH(evaluate(TensorList(deep, nested).size()), Contains("nest only"));
  CHECK_THROWS_WITH(evaluate(deep), Contains("variant and not a tensor"));

  // Copying the lists in each iteration would take minutes.
  const Output x = graph.placeholder<double>("x", {any});
  const auto accumulate = [](In state, In rows) { return Scan{{state[0] + rows[0]}, {state[0]}}; };
  const Output sums = scan({graph.constant(0.0)}, {x}, accumulate).outputs[0];
  const Tensor counts = evaluate(gradients(sums, {x})[0], {{x, {DType::float64, {50'000}}}});
  CHECK(counts.values<double>().front() == 49'999);
  CHECK(counts.values<double>().back() == 0);
}

TEST_CASE("a list's readers go before its changes, so that a second gradient copies none") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any});
  const auto squares = [](In, In rows) { return Scan{{}, {square(rows[0])}}; };
  const Output slope = gradients(square(scan({}, {x}, squares).outputs[0]), {x})[0];
  const Tensor ones = Tensor::of(std::vector<double>(30'000, 1));
  Session session{graph};
  // In linear time it takes under a second, and with copies, many minutes.
  const auto [curvature] =
      session.run({{x, ones}}, {gradients(slope, {x})[0]}, {}, RunOptions::within(120s));
  CHECK(curvature.to_vector<double>() == std::vector<double>(30'000, 12));
}

TEST_CASE("a list's items count towards the memory limit, even if they share their elements") {
  Graph graph;
  const TensorType type{DType::float32, {0}};
  const Output item = graph.constant(Tensor{type.dtype, type.shape});
  const Output grown = repeated(TensorList::empty(graph, type).value(), INT32_MAX,
                                [&](const Output& list, const Output&) {
                                  return TensorList{list, type}.push_back(item).value();
                                });
  Session session{graph, {.runtime = Runtime{1, 1 << 20}}};
  CHECK_THROWS_WITH(session.run({}, {TensorList(grown, type).size()}), Contains("memory limit"));
  CHECK_THROWS_WITH(session.run({}, {TensorList::reserve(graph.constant(INT32_MAX), type).stack()}),
                    Contains("memory limit"));
}

TEST_CASE("a gather's gradient stays sparse through branches and loops") {
  Graph graph;
  const Output table = graph.placeholder<double>("table", {6, 2});
  const auto look_up = [&](const Output& y, const Output& i) {
    return either(
        i > 0, [&] { return sin(y) * gather(table, i); }, [&] { return y + 1; });
  };
  const auto inner_loop = [&](const Output& y, const Output& i) {
    return repeated(y, i, look_up) + gather(table, i);
  };
  const Output first = graph.constant(Tensor::of<double>({1, 2}));
  const Output y = repeated(first, 4, inner_loop) + look_up(first, graph.constant(0)) +
                   look_up(first, graph.constant(5));
  CHECK(sparse_rows_of(gradients(y, {table})[0]));
  require_gradient_is_right(y, table, random_tensor({6, 2}));
}

TEST_CASE("batch normalisation trains inside a loop") {
  Graph graph;
  nn::BatchNorm norm{.momentum = 0.5};
  const Output x = graph.constant(Tensor::of<double>({3, 5}, {2, 1}));
  const Output y =
      repeated(x, 2, [&](const Output& now, const Output&) { return x + 0 * norm(now, true); });
  const Operation train = Sgd{}.minimize(sum(y));
  Session session{graph};
  session.run({}, {}, {train});
  CHECK(session.run({}, {norm.moving_mean})[0].item<double>() == 3);
}

TEST_CASE("an LSTM follows its equations, and its gradient is right") {
  Graph graph;
  const Output x = graph.placeholder<double>("x", {any, any, 1});
  nn::Lstm lstm{.units = 1, .initializer = nn::constant(0.5)};
  const Output y = lstm(x);
  const Tensor at = Tensor::of<double>({1, -2, 0.5}, {1, 3, 1});
  const auto logistic = [](double z) { return 1 / (1 + std::exp(-z)); };
  std::vector<double> expected;
  double hidden = 0;
  double cell = 0;
  for (const double input : at.values<double>()) {
    const double z = 0.5 * (input + hidden);
    cell = logistic(z + 1) * cell + logistic(z) * std::tanh(z);
    expected.push_back(hidden = logistic(z) * std::tanh(cell));
  }
  CHECK(y.shape() == Shape{any, any, 1});
  CHECK(distance(evaluate(y, {{x, at}}), Tensor::of(expected, at.shape())) < 1e-12);
  require_gradient_is_right(nn::Lstm{.units = 3}(x), x, random_tensor({2, 4, 1}));
}

}  // namespace
}  // namespace actorflow::test
