#include <thread>

#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("any tensor can be fed or fetched, and only what is needed runs") {
  Graph graph;
  int calls = 0;
  const Output x = graph.placeholder<float>("x", {any});
  const Output middle = with_hook(x * 2, [&] { ++calls; });
  const Output y = middle + 1;
  const Output two = Operand{2}.like(x);
  Session session{graph};
  const auto [a, b, c] = session.run({{x, Tensor::of<float>({1, 2})}}, {y, middle, x});
  CHECK(Tensors{a, b, c} ==
        Tensors{Tensor::of<float>({3, 5}), Tensor::of<float>({2, 4}), Tensor::of<float>({1, 2})});
  CHECK(session.run({{middle, Tensor::of<float>({7})}}, {y})[0] == Tensor::of<float>({8}));
  CHECK(session.run({{two, Tensor::scalar(5.0F)}}, {two * two})[0] == Tensor::scalar(25.0F));
  CHECK(calls == 1);
}

TEST_CASE("a kernel follows changes in its inputs' shapes and sizes") {
  Graph graph;
  const Output size = graph.placeholder<int32_t>("size", {1});
  const Output total = sum(fill(size, graph.constant(1)));
  Session session{graph, {.max_cached_plans = 1}};
  for (const int32_t n : {1, 2, 3, 4, 5, 6, 1, 6, 0}) {
    CHECK(session.run({{size, Tensor::of<int32_t>({n})}}, {total})[0].item<int32_t>() == n);
    if (n == 5) session.run({{size, Tensor::of<int32_t>({n})}}, {size});
  }
}

TEST_CASE("a bad step names its node, and the session goes on") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, any});
  const Output product = matmul(x, x);
  const Variable unset = graph.variable("unset", DType::float32, {});
  Session session{graph};
  const Tensor wide{DType::float32, {1, 2}};
  CHECK_THROWS_WITH(session.run({}, {product}), Contains("\"x\" must be fed"));
  CHECK_THROWS_WITH(session.run({{x, Tensor::scalar(1.0F)}}, {product}),
                    Contains("\"x\"") && Contains("[?, ?]"));
  CHECK_THROWS_WITH(session.run({{x, wide.cast(DType::int8)}}, {product}),
                    Contains("\"x\"") && Contains("int8"));
  CHECK_THROWS_WITH(session.run({{x, wide}, {x, wide}}, {product}), Contains("fed twice"));
  CHECK_THROWS_WITH(session.run({{x, wide}}, {product}), Contains("MatMul \"MatMul\"") &&
                                                             Contains("CPU:0") &&
                                                             Contains("[1, 2] by [1, 2]"));
  CHECK_THROWS_WITH(session.run({}, {unset}), Contains("\"unset\" is uninitialised"));
  CHECK_THROWS_WITH(session.run({}, {}, {assign_add(unset, 1)}),
                    Contains("\"unset\" is uninitialised"));
  CHECK_THROWS_WITH(session.run({}, {unset.handle()}), Contains("handle"));
  CHECK_THROWS_WITH(session.run({}, {Graph{}.constant(1)}), Contains("another graph"));
  CHECK_THROWS_WITH(
      session.run({{x, wide}}, {with_hook(x, [] { throw std::runtime_error{"boom"}; })}),
      Contains("\"hook\"") && Contains("boom"));
  CHECK(session.run_future({}, {product}).get().error().code() == ErrorCode::invalid_argument);
  session.run({}, {}, {assign(unset, 3)});
  CHECK(session.run({}, {unset})[0] == Tensor::scalar(3.0F));
}

TEST_CASE("a device that does not exist is an error, unless placement is soft") {
  Graph graph;
  const auto scope = graph.device_scope("/gpu:0");
  const Output y = -graph.constant(1);
  CHECK_THROWS_WITH(evaluate(y), Contains("GPU:0") && Contains("/device:CPU:0"));
  CHECK(Session{graph, {.soft_placement = true}}.run({}, {y})[0] == Tensor::scalar(-1));
}

TEST_CASE("variables that are added to a running session's graph are initialised") {
  Graph graph;
  const Variable first = graph.variable("first", Tensor::scalar(1));
  Session session{graph};
  session.run({}, {}, {assign(first, 5)});
  const Variable second = graph.variable("second", first + 1);
  CHECK(session.run({}, {first + second})[0] == Tensor::scalar(11));

  std::thread::id initialised_on;
  const Variable third = graph.variable(
      "third", with_hook(second, [&] { initialised_on = std::this_thread::get_id(); }));
  CHECK(session.run_future({}, {third}).get().value()[0] == Tensor::scalar(6));
  CHECK(initialised_on != std::this_thread::get_id());

  const Output given = graph.placeholder<int32_t>("given", {});
  const Variable fed = graph.variable("fed", given);
  CHECK_FALSE(session.run({}, {fed.is_initialized()})[0].item<bool>());
  session.run({{given, Tensor::scalar(9)}}, {}, {fed.initializer()});
  CHECK(session.run({}, {fed})[0] == Tensor::scalar(9));
}

TEST_CASE("a fetched or fed value is not changed by later steps, nor they by it") {
  Graph graph;
  const Variable v = graph.variable("v", Tensor::of<int32_t>({1}));
  const Output x = graph.placeholder<int32_t>("x", {1});
  Session session{graph};
  const auto [before] = session.run({}, {v}, {assign_add(v, 1)});
  session.run({}, {}, {assign_add(v, 1)});
  CHECK(before == Tensor::of<int32_t>({1}));

  int32_t memory = 7;
  session.run({{x, Tensor::borrow(DType::int32, {1}, &memory)}}, {-x}, {assign(v, x)});
  CHECK(memory == 7);
  memory = 8;
  CHECK(session.run({}, {v})[0] == Tensor::of<int32_t>({7}));
}

TEST_CASE("a blocking step computes on its caller, and an asynchronous one never does") {
  Graph graph;
  std::thread::id ran_on;
  const Output y = with_hook(graph.variable("v", Tensor::scalar(1)),
                             [&] { ran_on = std::this_thread::get_id(); });
  Session session{graph};
  session.run({}, {y});
  CHECK(ran_on == std::this_thread::get_id());
  CHECK(session.run_future({}, {y}).get().ok());
  CHECK(ran_on != std::this_thread::get_id());
}

TEST_CASE("a blocking run inside a kernel or a callback is an error") {
  Graph graph;
  const Output one = graph.constant(1);
  std::promise<std::string> warning;
  Session session{graph, {.on_warning = [&](const std::string& text) { warning.set_value(text); }}};
  CHECK_THROWS_WITH(session.run({}, {with_hook(one, [&] { session.run({}, {one}); })}),
                    Contains("use run_async"));
  session.run_async({}, {one}, [&](const Result<Tensors>&) { session.run({}, {one}); });
  CHECK_THAT(warning.get_future().get(), Contains("use run_async"));
}

TEST_CASE("an asynchronous kernel holds no thread and no variable while it waits") {
  Graph graph;
  const Variable v = graph.variable("v", Tensor::scalar(1));
  std::promise<AsyncCall> started;
  const Output y =
      with_async_kernel(v + 1, [&](const AsyncCall& call) { started.set_value(call); }) * 10;
  Session session{graph, {.runtime = Runtime{1}}};
  std::stop_source stop;
  auto result = session.run_future({}, {y}, {}, {.stop = stop.get_token()});
  const AsyncCall call = started.get_future().get();
  session.run({}, {}, {assign(v, 5)});
  SECTION("it answers") {
    call.finish(call.inputs());
    CHECK(result.get().value()[0] == Tensor::scalar(20));
  }
  SECTION("it answers wrongly") {
    call.finish(Tensors{Tensor::scalar(1.0)});
    CHECK_THAT(result.get().error().what(), Contains("\"hook\"") && Contains("shape rule"));
  }
  SECTION("the step is cancelled first") {
    stop.request_stop();
    CHECK(result.get().error().code() == ErrorCode::cancelled);
    CHECK(eventually([&] { return call.stop_token().stop_requested(); }));
    call.finish(call.inputs());
  }
}

TEST_CASE("an asynchronous kernel may answer at once, throw, or forget to answer") {
  Graph graph;
  const Output one = graph.constant(1);
  CHECK(evaluate(with_async_kernel(
            one, [](const AsyncCall& call) { call.finish(call.inputs()); })) == Tensor::scalar(1));
  CHECK_THROWS_WITH(
      evaluate(with_async_kernel(one, [](const AsyncCall&) { throw std::runtime_error{"boom"}; })),
      Contains("boom"));
  CHECK_THROWS_WITH(evaluate(with_async_kernel(one, [](const AsyncCall&) {})),
                    Contains("without an answer"));
}

TEST_CASE("sessions leave no actor behind") {
  Graph graph;
  Adam{}.minimize(square(graph.variable("v", Tensor::scalar(1.0))));
  const Queue queue = Queue::fifo(graph, "queue", {{DType::int32, {}}}, 1);
  const Output element = queue.dequeue()[0];
  const Runtime runtime;
  const size_t before = runtime.stats().actors;
  for (int i = 0; i < 200; ++i) {
    Session session{graph, {.runtime = runtime}};
    CHECK(eventually([&] { return runtime.stats().actors == before + 2; }));
    auto parked = session.run_future({}, {element});
    session.close();
    CHECK(parked.get().error().code() == ErrorCode::cancelled);
    CHECK_THROWS_WITH(session.run({}, {element}), Contains("closed"));
  }
  CHECK(eventually([&] { return runtime.stats().actors == before; }));
}

TEST_CASE("a callback may hold the last reference to its session") {
  Graph graph;
  Gate gate;
  const Output y = gate.hold(graph.constant(1));
  const Runtime runtime;
  const size_t before = runtime.stats().actors;
  graph.variable("v", Tensor::scalar(1));
  auto session = std::make_shared<Session>(graph, SessionOptions{.runtime = runtime});
  session->run_async({}, {y}, [session](const Result<Tensors>&) {});
  session.reset();
  gate.open();
  CHECK(eventually([&] { return runtime.stats().actors == before; }));
}

TEST_CASE("asynchronous steps end cleanly while other lanes are awake") {
  Graph graph;
  const Output y = -graph.constant(1);
  Session session{graph, {.runtime = Runtime{2}}};
  int right = 0;
  for (int i = 0; i < 20'000; ++i) {
    const auto never = RunOptions::within(std::chrono::steady_clock::duration::max());
    if (session.run_future({}, {y}, {}, never).get().value()[0].item<int32_t>() == -1) ++right;
  }
  CHECK(right == 20'000);
}

TEST_CASE("closing a session waits for the callback of a step that was refused") {
  Graph graph;
  const Output unfed = graph.placeholder<float>("unfed");
  std::atomic<bool> called{false};
  Session session{graph};
  session.run_async({}, {unfed}, [&](const Result<Tensors>&) {
    std::this_thread::sleep_for(50ms);
    called = true;
  });
  session.close();
  CHECK(called);
}

TEST_CASE("a kernel cannot give a variable a value of another shape") {
  register_op({"TestResize", 1, [](ShapeContext&) {}, no_gradient, Effect::writes});
  register_kernel("TestResize", [](const KernelSetup&) {
    return [](KernelContext& c) { c.assign_variable(0, Tensor::of<int32_t>({1, 2})); };
  });
  Graph graph;
  const Operation resize =
      graph.add("TestResize", {graph.variable("v", Tensor::scalar(1)).handle()});
  CHECK_THROWS_WITH(Session{graph}.run({}, {}, {resize}), Contains("int32 [2] to \"v\""));
}

}  // namespace
}  // namespace actorflow::test
