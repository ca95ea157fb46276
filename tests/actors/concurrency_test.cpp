#include <random>
#include <thread>

#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

void on_threads(int count, const std::function<void(int)>& body) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.push_back(std::async(std::launch::async, body, i));
  for (auto& thread : threads) thread.get();
}

/// The default job's network, with dropout if asked.
struct Mlp {
  explicit Mlp(double dropout = 0) {
    Output hidden = relu(nn::dense(relu(nn::dense(x, 512)), 256));
    if (dropout > 0) hidden = nn::dropout(hidden, dropout);
    loss = mean(softmax_cross_entropy(nn::dense(hidden, 10), y));
    train = Adam{}.minimize(loss);
  }
  Tensor step(Session& session) const { return session.run(batch, {loss}, {train})[0]; }

  Graph graph;
  Output x = graph.placeholder<float>("x", {any, 784});
  Output y = graph.placeholder<int64_t>("y", {any});
  Feeds batch{{x, random_tensor({128, 784}).cast(DType::float32)},
              {y, random_tensor({128}, 1, 0, 10).cast(DType::int64)}};
  Output loss;
  Operation train;
};

TEST_CASE("8 threads making 10,000 AssignAdd steps each lose none") {
  Graph graph;
  const Variable count = graph.variable("count", Tensor::scalar<int64_t>(0));
  const Operation increment = assign_add(count, 1);
  Session session{graph};
  on_threads(8, [&](int) {
    for (int i = 0; i < 10'000; ++i) session.run({}, {}, {increment});
  });
  CHECK(session.run({}, {count})[0].item<int64_t>() == 80'000);
}

TEST_CASE("an mlp step is one message, copies no weights and allocates no buffers") {
  const Mlp mlp;
  Session session{mlp.graph};
  const auto addresses = [&] {
    std::vector<const void*> all;
    for (const auto& entry : session.snapshot().variables) all.push_back(entry.second.data());
    return all;
  };
  mlp.step(session);
  const auto homes = addresses();
  const RuntimeStats before = session.runtime().stats();
  for (int i = 0; i < 10; ++i) mlp.step(session);
  const RuntimeStats after = session.runtime().stats();
  CHECK(after.variable_copies == 0);
  CHECK(after.system_allocations == before.system_allocations);
  CHECK(after.device_messages == before.device_messages + 10);
  CHECK(addresses() == homes);

  const Checkpoint held = session.snapshot();
  const std::string held_digest = digest(held.variables);
  mlp.step(session);
  CHECK(session.runtime().stats().variable_copies == held.variables.size());
  CHECK(digest(held.variables) == held_digest);
}

TEST_CASE("one message per op gives the same results as runs") {
  const Mlp mlp{0.3};
  Session runs{mlp.graph};
  Session single_ops{mlp.graph, {.batch_ops = false}};
  for (int i = 0; i < 5; ++i) CHECK(mlp.step(runs) == mlp.step(single_ops));
  CHECK(digest(runs.snapshot().variables) == digest(single_ops.snapshot().variables));
  CHECK(single_ops.runtime().stats().device_messages >
        runs.runtime().stats().device_messages + 5 * 40UL);
}

TEST_CASE("training depends on the seed, but not on evaluation or on the calling thread") {
  const Mlp mlp{0.3};
  const auto trained = [&](uint64_t seed, bool disturbed) {
    Session session{mlp.graph, {.seed = seed}};
    for (int i = 0; i < 3; ++i) {
      if (disturbed)
        CHECK(session.run(mlp.batch, {mlp.loss}) != session.run(mlp.batch, {mlp.loss}));
      if (disturbed) CHECK(session.run_future(mlp.batch, {}, {mlp.train}).get().ok());
      if (!disturbed) mlp.step(session);
    }
    return digest(session.snapshot().variables);
  };
  CHECK(trained(1, false) == trained(1, true));
  CHECK(trained(1, false) != trained(2, false));
}

TEST_CASE("many calling threads share one thread budget") {
  const Mlp mlp;
  Session session{mlp.graph, {.runtime = Runtime{4}}};
  const size_t before = thread_count();
  std::atomic<int> done{0};
  std::atomic<bool> within_budget{true};
  on_threads(8, [&](int) {
    for (int i = 0; i < 3; ++i) session.run(mlp.batch, {mlp.loss});
    ++done;
    // The callers, and two teams.
    within_budget =
        eventually([&] { return done == 8 && thread_count() <= before + 8 + 2 * 4UL; }) &&
        within_budget;
  });
  CHECK(within_budget);
}

TEST_CASE("steps overlap") {
  Graph graph;
  Gate gate;
  const Output y = gate.hold(graph.variable("v", Tensor::scalar(1)));
  Session session{graph, {.runtime = Runtime{2}}};
  auto first = session.run_future({}, {y});
  auto second = session.run_future({}, {y});
  CHECK(gate.reached_by(2));
  gate.open();
  CHECK(first.get().ok());
  CHECK(second.get().ok());
}

TEST_CASE("predictions and snapshots see one committed version of all variables") {
  Graph graph;
  const Variable a = graph.variable("a", Tensor::scalar(0.0));
  const Variable b = graph.variable("b", Tensor::scalar(0.0));
  const Operation train = Sgd{.learning_rate = 1}.minimize(a - b);
  const Output across_a_wait =
      with_async_kernel(-a, [](const AsyncCall& call) { call.finish(call.inputs()); }) - b;
  Session session{graph, {.batch_ops = GENERATE(true, false)}};
  std::atomic<int> torn{0};
  on_threads(4, [&](int thread) {
    for (int i = 0; i < 500; ++i) {
      if (thread < 2) session.run({}, {}, {train});
      if (thread == 2 && session.run({}, {across_a_wait})[0].item<double>() != 0) ++torn;
      if (thread < 3) continue;
      const Checkpoint cut = session.snapshot();
      if (cut.variables.at("b").item<double>() != static_cast<double>(cut.step)) ++torn;
    }
  });
  CHECK(torn == 0);
  CHECK(session.run({}, {b})[0].item<double>() == 1000);
}

TEST_CASE("a training step that fails changes nothing") {
  Graph graph;
  const Variable a = graph.variable("a", Tensor::of<double>({1}));
  const Variable b = graph.variable("b", Tensor::of<double>({1}));
  const Variable unset = graph.variable("unset", DType::float64, {1});
  const Output given = graph.placeholder<double>("given");
  const Operation train = Sgd{}.apply({{a, a}, {b, given}});
  Session session{graph};
  const Feeds fitting{{given, Tensor::of<double>({1})}};
  CHECK_THROWS_WITH(session.run({{given, Tensor::of<double>({1, 2})}}, {}, {train}),
                    Contains("\"b\""));
  CHECK_THROWS_WITH(session.run(fitting, {}, {Sgd{}.apply({{a, a}, {unset, given}})}),
                    Contains("uninitialised"));
  CHECK_THROWS_WITH(session.run(fitting, {floor_div(graph.constant(1), 0)}, {train}),
                    Contains("by zero"));
  CHECK(session.step() == 0);
  CHECK(session.run({}, {a})[0].item<double>() == 1);
}

TEST_CASE("deadlines and cancellation stop a step wherever it is") {
  Graph graph;
  Gate gate;
  const Variable v = graph.variable("v", Tensor::scalar(1.0));
  const Operation train = Sgd{}.minimize(square(gate.hold(v)));
  const Output unrelated = random_uniform(sizes(graph, {}));
  Session session{graph, {.runtime = Runtime{1}}};
  std::stop_source stop;
  auto training = session.run_future({}, {}, {train}, {.stop = stop.get_token()});
  REQUIRE(gate.reached_by(1));
  for (const Output& waits_for_lease_or_lane : {Output{v}, unrelated}) {
    CHECK(error_of([&] {
            session.run({}, {waits_for_lease_or_lane}, {}, RunOptions::within(5ms));
          }).code() == ErrorCode::deadline_exceeded);
  }
  stop.request_stop();
  gate.open();
  CHECK(training.get().error().code() == ErrorCode::cancelled);
  CHECK(error_of([&] { session.run({}, {}, {train}, RunOptions::within(0s)); }).code() ==
        ErrorCode::deadline_exceeded);
  CHECK(error_of([&] { session.run({}, {}, {train}, {.stop = stop.get_token()}); }).code() ==
        ErrorCode::cancelled);
  CHECK(session.run({}, {v})[0].item<double>() == 1);
}

TEST_CASE("under random deadlines, each record is trained on exactly once") {
  constexpr int64_t records = 3000;
  Graph graph;
  const Queue queue = Queue::shuffling(graph, "queue", {{DType::float64, {}}}, {16, 5});
  const Output record = graph.placeholder<double>("record", {});
  const Operation enqueue = queue.enqueue({record});
  const Operation close = queue.close();
  const Variable total = graph.variable("total", Tensor::scalar(0.0));
  const Operation train = Sgd{.learning_rate = 1}.minimize(-total * sum(queue.dequeue_up_to(3)[0]));
  Session session{graph};
  on_threads(4, [&](int thread) {
    std::mt19937 random(thread);
    // The outcome of a step that is tried until it does not time out.
    const auto persist = [&](const Feeds& feeds, const Operation& target) {
      while (true) {
        const auto result =
            session.run_future(feeds, {}, {target}, RunOptions::within(1us * (random() % 2000)))
                .get();
        if (result || result.error().code() != ErrorCode::deadline_exceeded) return result.ok();
      }
    };
    while (thread > 0 && persist({}, train)) {
    }
    for (int64_t i = 1; thread == 0 && i <= records; ++i)
      persist({{record, Tensor::scalar(static_cast<double>(i))}}, enqueue);
    if (thread == 0) session.run({}, {}, {close});
  });
  CHECK(session.run({}, {total})[0].item<double>() == records * (records + 1) / 2.0);
}

}  // namespace
}  // namespace actorflow::test
