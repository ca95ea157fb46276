// Containers, mutexes, files, and the checks that a session can make.
#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

struct Boxed {
  explicit Boxed(const std::string& container, double first = 1) {
    const auto scope = graph.container_scope(container);
    v = graph.variable("v", Tensor::scalar(first));
    queue = Queue::fifo(graph, "queue", {{DType::float64, {}}}, 4);
  }

  Graph graph;
  Variable v;
  Queue queue;
};

TEST_CASE("what is in a container outlives its session, and is shared between graphs") {
  const Runtime runtime{1};
  {
    const Boxed first{"box"};
    Session session{first.graph, {.runtime = runtime}};
    session.run({}, {}, {Momentum{.learning_rate = 0.25}.minimize(square(first.v))});
    session.run({}, {}, {first.queue.enqueue({first.v})});
  }
  const Boxed second{"box", 7};
  const Boxed elsewhere{"crate", 8};
  const Boxed unshared{"", 9};
  const auto value = [&](const Output& x) {
    return Session{x.graph(), {.runtime = runtime}}.run({}, {x})[0].item<double>();
  };
  CHECK(value(second.v) == 0.5);
  CHECK(value(second.queue.dequeue()[0]) == 0.5);
  CHECK(value(elsewhere.v) == 8);
  CHECK(value(unshared.v) == 9);
  CHECK(runtime.containers() == std::vector<std::string>{"box", "crate"});
  const auto entries = runtime.list_container("box");
  REQUIRE(entries.size() == 2);
  CHECK((entries[0].name == "queue" && entries[0].kind == "queue"));
  CHECK((entries[1].name == "v" && entries[1].components[0].dtype == DType::float64));

  Graph clashing;
  const auto scope = clashing.container_scope("box");
  clashing.variable("v", Tensor::scalar(1));
  CHECK_THROWS_WITH(Session(clashing, {.runtime = runtime}),
                    Contains("variable of float64 [] already"));

  runtime.reset_container("box");
  CHECK(runtime.containers() == std::vector<std::string>{"crate"});
  CHECK(value(second.v) == 7);
}

TEST_CASE("resetting a container reaches the sessions that are open, and no other container") {
  const Runtime runtime{1};
  const Boxed box{"box"};
  const Boxed crate{"crate"};
  Session in_box{box.graph, {.runtime = runtime}};
  Session in_crate{crate.graph, {.runtime = runtime}};
  auto waiting = in_box.run_future({}, box.queue.dequeue());
  in_box.run({}, {box.queue.size()});
  runtime.reset_container("box");
  CHECK_THAT(waiting.get().error().what(), Contains("was reset"));
  CHECK_THROWS_WITH(in_box.run({}, {box.v}), Contains("uninitialised"));
  CHECK(in_crate.run({}, {crate.v})[0].item<double>() == 1);

  const Boxed later{"box", 5};
  const Session starts_afresh{later.graph, {.runtime = runtime}};
  CHECK(in_box.run({}, {box.v})[0].item<double>() == 5);
}

TEST_CASE("TensorFlow's shuffling queue shuffles even with no minimum after dequeue") {
  Graph graph;
  const Attrs attrs{{"component_types", std::vector{DType::int32}},
                    {"shapes", std::vector{Shape{}}}};
  const Queue queue{graph.add("RandomShuffleQueueV2", {}, attrs).output()};
  const Output numbers = range(0, graph.constant(50));
  Session session{graph};
  const auto [sorted] = session.run({}, {numbers}, {queue.enqueue_many({numbers})});
  const auto drawn = session.run({}, queue.dequeue_many(50))[0].to_vector<int32_t>();
  CHECK_FALSE(std::ranges::is_sorted(drawn));
  CHECK(std::ranges::is_permutation(drawn, sorted.values<int32_t>()));
}

TEST_CASE("a mutex keeps a read, a wait and a write together") {
  Graph graph;
  const Mutex mutex{graph, "mutex"};
  const Variable count = graph.variable("count", Tensor::scalar(0));
  const auto acquired = graph.control_dependencies({mutex.acquire()});
  const Output later =
      with_async_kernel(count.read(), [](const AsyncCall& call) { call.finish(call.inputs()); });
  const auto written = graph.control_dependencies({assign(count, later + 1)});
  const Operation release = mutex.release();

  Session session{graph};
  std::vector<std::future<Result<Tensors>>> steps(200);
  for (auto& step : steps) step = session.run_future({}, {}, {release});
  for (auto& step : steps) REQUIRE(step.get().ok());
  CHECK(session.run({}, {count})[0].item<int32_t>() == 200);
}

TEST_CASE("a step that fails releases its own mutex, and no other step's") {
  Graph graph;
  const Mutex mutex{graph, "mutex"};
  const Operation acquire = mutex.acquire();
  const Operation release = mutex.release();
  const auto acquired = graph.control_dependencies({acquire});
  const Output failure = floor_div(graph.constant(1), 0);
  Session session{graph};
  CHECK_THROWS_WITH(session.run({}, {failure}), Contains("division by zero"));
  CHECK_THROWS_WITH(session.run({}, {}, {release}), Contains("nobody holds"));

  session.run({}, {}, {acquire});
  CHECK_THROWS_WITH(session.run({}, {}, {acquire}, RunOptions::within(5ms)),
                    Contains("MutexAcquire"));
  CHECK_NOTHROW(session.run({}, {}, {release}));
}

TEST_CASE("a loaded graph uses files only if it is allowed to") {
  const Scratch scratch;
  Graph graph;
  const Output folder = graph.constant((scratch / "tensors").string());
  const Output x = graph.placeholder<double>("x");
  const Operation saving = save(folder, {{"x", x}});
  const Output restored = restore(folder, "x", DType::float64);
  const Output missing = restore(folder, "y", DType::float64);
  graph.save(scratch / "graph");

  const auto run = [&](const Graph& loaded, double value) {
    Session session{loaded};
    session.run({{loaded.output("x"), Tensor::scalar(value)}}, {},
                {loaded.operation(saving.name())});
    return session.run({}, {loaded.output(restored.name())})[0].item<double>();
  };
  CHECK_THROWS_WITH(run(Graph::load(scratch / "graph"), 1), Contains("only if that is allowed"));
  CHECK_FALSE(std::filesystem::exists(scratch / "tensors"));
  CHECK(run(Graph::load(scratch / "graph", {.allow_files = true}), 2) == 2);
  CHECK(run(graph, 3) == 3);
  CHECK(list_checkpoints(scratch / "tensors").size() == 2);
  CHECK_THROWS_WITH(evaluate(missing), Contains("has no tensor \"y\""));
}

TEST_CASE("Save does not push a session's checkpoints out of their folder") {
  const Scratch scratch;
  Graph graph;
  const Variable v = graph.variable("v", Tensor::scalar(1.0));
  Session{graph, {.checkpoints = scratch / "run"}}.save();
  const Output folder = graph.constant((scratch / "run").string());
  CHECK(evaluate(restore(folder, "v", DType::float64)).item<double>() == 1);
  CHECK_THROWS_WITH(Session{graph}.run({}, {}, {save(folder, {{"v", v}})}),
                    Contains("of a session"));
}

TEST_CASE("check_numerics names the node that makes the first NaN or infinity") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {2});
  const Output y = sum(exp(log(x)) + 1);
  const Variable v = graph.variable("v", Tensor::scalar(3e38F));
  Session session{graph, {.check_numerics = true}};
  const auto run = [&](float value) {
    return session.run({{x, Tensor::of<float>({1, value})}}, {y});
  };
  CHECK_NOTHROW(run(1));
  CHECK_THROWS_WITH(run(-1), Contains("Log \"Log\"") && Contains("element 1 of output 0 is NaN"));
  CHECK_THROWS_WITH(run(0), Contains("Log \"Log\"") && Contains("-Inf, though"));
  CHECK_THROWS_WITH(run(NAN), Contains("from its input Placeholder \"x\""));
  CHECK_THROWS_WITH(session.run({}, {}, {assign_add(v, v)}), Contains("variable \"v\" is Inf"));
}

TEST_CASE("a node that would exceed the memory limit fails, and the session goes on") {
  Graph graph;
  const Output size = graph.placeholder<int64_t>("size", {1});
  const Output y = GENERATE(true, false) ? fill(size, graph.constant(1.0))
                                         : fill(size, graph.constant(std::string{"a"}));
  Session session{graph, {.runtime = Runtime{1, 1 << 20}}};
  const auto run = [&](int64_t count) {
    return session.run({{size, Tensor::of<int64_t>({count})}}, {y});
  };
  CHECK_THROWS_WITH(run(1 << 18), Contains("Fill \"Fill\"") && Contains("limit of 1048576"));
  CHECK_THROWS_WITH(run(INT64_MAX), Contains("Fill \"Fill\"") && Contains("too many"));
  CHECK(run(1 << 10)[0].size() == 1 << 10);
}

}  // namespace
}  // namespace actorflow::test
