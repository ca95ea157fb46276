// A session on a cluster: its state, its commits and its failures.
#include "actors/cluster/master/cluster_session.hpp"
#include "tests/cluster/on_task.hpp"
#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

/// Two weights on two servers, which a training step moves alike by what a worker dequeues.
struct TwoServers {
  TwoServers() {
    const auto worker = graph.device_scope("/job:worker/task:1");
    queue = Queue::fifo(graph, "queue", {{DType::float32, {}}}, any);
    enqueue = queue.enqueue({item});
    size = queue.size();
    loss = (a + b) * queue.dequeue()[0];
    train = Sgd{.learning_rate = 1}.minimize(loss);
  }

  Session open() { return Session{graph, {.cluster = cluster.chief()}}; }
  void put(Session& session, float value) const {
    session.run({{item, Tensor::scalar(value)}}, {}, {enqueue});
  }
  std::vector<float> state_of(Session& session) const {
    const auto [first, second, waiting] = session.run({}, {a, b, size});
    return {first.item<float>(), second.item<float>(), static_cast<float>(waiting.item<int>()),
            static_cast<float>(session.step())};
  }

  TestCluster cluster{{{"ps", 2}, {"worker", 3}}};
  Graph graph;
  Variable a = variable_on(graph, "ps:0", "a", Tensor::scalar(0.F));
  Variable b = variable_on(graph, "ps:1", "b", Tensor::scalar(0.F));
  Output item = graph.placeholder<float>("item", {});
  Queue queue;
  Operation enqueue;
  Output size;
  Output loss;
  Operation train;
};

using Floats = std::vector<float>;

TEST_CASE_METHOD(TwoServers, "a step waits at a remote queue, and keeps its deadline",
                 "[cluster]") {
  Session session = open();
  const Error late = error_of([&] { session.run({}, {}, {train}, RunOptions::within(50ms)); });
  CHECK(late.code() == ErrorCode::deadline_exceeded);
  auto waiting = session.run_future({}, {}, {train});
  put(session, 2);
  CHECK(waiting.get().ok());
  CHECK(state_of(session) == Floats{-2, -2, 0, 1});

  session.run({}, {}, {queue.close()});
  CHECK(error_of([&] { session.run({}, {}, {train}); }).code() == ErrorCode::out_of_range);
  CHECK(state_of(session) == Floats{-2, -2, 0, 1});
}

TEST_CASE_METHOD(TwoServers, "a failure on any task leaves every server unchanged", "[cluster]") {
  const Output checked =
      on_task(graph, "worker:2", [&] { return check_numerics(log(loss), "the loss"); });
  Session session = open();
  put(session, 1);
  CHECK_THAT(error_of([&] { session.run({}, {checked}, {train}); }).what(),
             Contains("CheckNumerics") && Contains("/job:worker/replica:0/task:2"));
  CHECK(state_of(session) == Floats{0, 0, 0, 0});
}

TEST_CASE_METHOD(TwoServers, "a cancelled step gives its input back, though its gradients had left",
                 "[cluster]") {
  Gate gate;
  const Output held = on_task(graph, "worker:2", [&] { return gate.hold(loss); });
  Session session = open();
  put(session, 3);
  std::stop_source stop;
  auto step = session.run_future({}, {held}, {train}, {.stop = stop.get_token()});
  REQUIRE(gate.reached_by(1));
  stop.request_stop();
  cluster.chief().status();  // Every task has had the cancellation by then.
  gate.open();
  CHECK(step.get().error().code() == ErrorCode::cancelled);
  CHECK(state_of(session) == Floats{0, 0, 1, 0});
}

TEST_CASE_METHOD(TwoServers, "whenever steps are stopped, each commits on all servers or on none",
                 "[cluster]") {
  Session session = open();
  // As TensorFlow's optimizers count their steps.
  const Variable count = variable_on(graph, "ps:0", "count", Tensor::scalar(0.F));
  const Operation counted = [&] {
    const auto after = graph.control_dependencies({train});
    return assign_add(count, 1);
  }();
  constexpr int steps = 400;
  for (int i = 0; i < steps; ++i) put(session, 1);
  float committed = 0;
  // The time follows what a step takes here, so that many end near their commit.
  auto time = 1000us;
  for (int i = 0; i < steps; ++i) {
    const Result<Tensors> result =
        session.run_future({}, {}, {counted}, RunOptions::within(time)).get();
    REQUIRE((result.ok() || result.error().code() == ErrorCode::deadline_exceeded));
    committed += result.ok() ? 1 : 0;
    time = result.ok() ? time * 4 / 5 : time * 5 / 4 + 5us;
  }
  CHECK(session.run({}, {count})[0].item<float>() == committed);
  CHECK(committed > 0);
  CHECK(committed < steps);
  CHECK(state_of(session) == Floats{-committed, -committed, steps - committed, committed});
}

TEST_CASE_METHOD(TwoServers, "steps overlap, and snapshots fall between their commits",
                 "[cluster]") {
  Session session = open();
  std::vector<std::future<Result<Tensors>>> steps;
  for (int i = 0; i < 200; ++i) put(session, 1);
  for (int i = 0; i < 200; ++i) {
    steps.push_back(session.run_future({}, {}, {train}));
    if (i % 20 != 19) continue;
    const Checkpoint cut = session.snapshot();
    const Tensor expected = Tensor::scalar(static_cast<float>(-cut.step));
    CHECK(Tensors{cut.variables.at("a"), cut.variables.at("b")} == Tensors{expected, expected});
    CHECK(cut.state.at("queue/queue").values<int64_t>()[0] == 200 - cut.step);
  }
  for (auto& step : steps) CHECK(step.get().ok());
  CHECK(state_of(session) == Floats{-200, -200, 0, 200});
}

TEST_CASE_METHOD(TwoServers, "a lost task fails the steps that need it, by name, and no others",
                 "[cluster]") {
  Session session = open();
  session.placement({}, {}, {train});
  auto waiting = session.run_future({}, {}, {train});
  put(session, 1);
  REQUIRE(waiting.get().ok());
  waiting = session.run_future({}, {}, {train});
  cluster.end("ps:1");
  for (const Error& error : {waiting.get().error(), error_of([&] { session.run({}, {}, {train}); }),
                             error_of([&] { session.snapshot(); })}) {
    CHECK(error.code() == ErrorCode::unavailable);
    CHECK_THAT(error.what(), Contains("ps:1"));
  }
  CHECK(session.run({}, {a})[0].item<float>() == -1);
}

TEST_CASE_METHOD(TwoServers, "closing a session ends its steps, and frees the tasks", "[cluster]") {
  Session session = open();
  session.placement({}, {}, {train});
  auto waiting = session.run_future({}, {}, {train});
  CHECK(cluster.chief().status()[0].sessions == 1);
  session.close();
  CHECK(waiting.get().error().code() == ErrorCode::cancelled);
  CHECK(error_of([&] { session.run({}, {a}); }).code() == ErrorCode::cancelled);
  for (const TaskStatus& status : cluster.chief().status()) CHECK(status.sessions == 0);
}

TEST_CASE_METHOD(TwoServers, "wrong steps are refused as on one device", "[cluster]") {
  Session session = open();
  CHECK_THAT(error_of([&] { session.run({}, {}, {enqueue}); }).what(),
             Contains("\"item\" must be fed"));
  CHECK_THAT(error_of([&] {
               session.run({{item, Tensor::scalar(1)}}, {}, {enqueue});
             }).what(),
             Contains("cannot feed int32"));
  CHECK_THAT(error_of([&] { session.run({}, {a.handle()}); }).what(), Contains("is a handle"));
  const Output dead = copy_to("ps:1", switch_on(a, graph.constant(true)).if_false);
  CHECK_THAT(error_of([&] { session.run({}, {dead}); }).what(), Contains("not taken"));
  const Output stray =
      graph
          .add("_Recv", {}, {{"_channel", int64_t{0}}, {"dtype", DType::int32}, {"shape", Shape{}}})
          .output();
  CHECK_THAT(error_of([&] { session.run({}, {stray}); }).what(), Contains("runtime's own use"));
  CHECK(session.run({{item, Tensor::scalar(5.F)}}, {item})[0].item<float>() == 5);
  CHECK(session.run({}, Fetches{}).empty());

  copy_to("ps:2", a);
  CHECK_THAT(error_of([&] { open(); }).what(), Contains("/job:ps/replica:0/task:2"));
}

TEST_CASE_METHOD(TwoServers, "a task refuses requests that make no sense, and serves on",
                 "[cluster]") {
  Session session = open();
  const Roster& roster = MasterSession::of(session).roster();
  const auto refusal = [&](WireMessage request) {
    return std::string{error_of([&] { roster.ask(0, std::move(request)); }).what()};
  };
  const GraphDef send{
      {{"send", "_Send", {}, {}, "", {{"_channel", int64_t{0}}, {"_destination", int64_t{99}}}}}};
  const GraphPiece piece{.graph = send, .targets = {"send"}};
  WireMessage enrolment = roster.message(Verb::enroll, {1});
  put_pieces(enrolment.fields, {&piece});
  CHECK_THAT(refusal(enrolment), Contains("no peer"));
  CHECK_THAT(refusal(roster.message(Verb::declare, {}, {{"graph", send.to_bytes()}})),
             Contains("declares nothing"));
  for (const Verb verb : {Verb::open, Verb::begin, Verb::greet, Verb::claim, Verb::load_part,
                          Verb::release, Verb::save_part, Verb::keep_parts, Verb{999}})
    CHECK_THAT(refusal(roster.message(verb)), Contains("on ps:0"));
  put(session, 1);
  session.run({}, {}, {train});
  CHECK(state_of(session) == Floats{-1, -1, 0, 1});
}

TEST_CASE("sessions of several tasks share the variables of a container", "[cluster]") {
  const TestCluster cluster{{{"ps", 1}, {"worker", 2}}};
  Graph graph;
  const auto shared = graph.container_scope("shared");
  const Variable count = variable_on(graph, "ps:0", "count", Tensor::scalar(0));
  const Operation add = assign_add(count, 1);
  for (const char* task : {"worker:0", "worker:1"})
    Session{graph, {.cluster = cluster[task]}}.run({}, {}, {add});
  CHECK(Session{graph, {.cluster = cluster.client()}}.run({}, {count})[0].item<int>() == 2);
}

TEST_CASE("an input is read by the task that it is on", "[cluster]") {
  const TestCluster cluster{{{"worker", 2}}, [](ClusterOptions& task) { task.peer_timeout = 2s; }};
  Graph graph;
  const Input input = on_task(graph, "worker:1", [&] {
    return Input{graph, "numbers", Dataset::range(3)};
  });
  const Output next = input.next()[0];
  Session session{graph, {.cluster = cluster.chief()}};
  CHECK_THAT(error_of([&] { session.run({}, {next}); }).what(), Contains("provide_inputs"));

  cluster["worker:1"].provide_inputs(graph);
  session.run({}, {}, {input.restart()});
  for (int64_t i = 0; i < 3; ++i) CHECK(session.run({}, {next})[0].item<int64_t>() == i);
  CHECK(input_stats(session, input).records == 3);
}

TEST_CASE("a session waits for a task that starts late, but not for ever", "[cluster]") {
  const BoundSocket socket = bind_loopback();
  const ClusterSpec spec{{{"ps", {socket.address}}}};
  Graph graph;
  const Variable w = variable_on(graph, "ps:0", "w", Tensor::scalar(7));
  const Error absent = error_of([&] {
    Session{graph, {.cluster = Cluster{{.spec = spec, .patience = 100ms}}}};
  });
  CHECK_THAT(absent.what(), Contains("cannot reach ps:0"));

  auto read = std::async(std::launch::async, [&] {
    return Session{graph, {.cluster = Cluster{{.spec = spec}}}}.run({}, {w})[0];
  });
  std::this_thread::sleep_for(50ms);
  const Cluster server{
      {.spec = spec, .task = TaskName{"ps"}, .listening_socket = socket.descriptor}};
  CHECK(read.get().item<int>() == 7);

  const Cluster mistaken{{.spec = {{{"worker", {socket.address}}}}}};
  CHECK_THAT(error_of([&] {
               Session{Graph{}, {.cluster = mistaken}};
             }).what(),
             Contains("the process there is ps:0"));
}

TEST_CASE("stopping a cluster tells the master, and its tasks serve until it has closed",
          "[cluster]") {
  const TestCluster cluster{{{"ps", 1}, {"worker", 1}}};
  const Cluster master = cluster.client();
  Graph graph;
  const Variable w = variable_on(graph, "ps:0", "w", Tensor::scalar(7));
  Session session{graph, {.cluster = master}};
  auto serving = std::async(std::launch::async, [&] { cluster["ps:0"].join(); });

  CHECK(cluster.client().stop().empty());
  CHECK(eventually([&] { return master.stop_token().stop_requested(); }));
  CHECK(session.run({}, {w})[0].item<int>() == 7);
  CHECK(serving.wait_for(20ms) == std::future_status::timeout);
  session.close();
  serving.get();

  master.stop("the job file is wrong");
  CHECK_THAT(error_of([&] { cluster.chief().join(); }).what(), Contains("the job file is wrong"));
}

}  // namespace
}  // namespace actorflow::test
