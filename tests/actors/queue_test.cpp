#include <numeric>

#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

using Ints = std::vector<int32_t>;

Ints counting(int32_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// A queue of integers in a session of its own.
struct IntQueue {
  explicit IntQueue(int64_t capacity, int64_t min_after_dequeue = 0,
                    const SessionOptions& options = {})
      : queue{min_after_dequeue > 0 ? Queue::shuffling(graph, "queue", {{DType::int32, {}}},
                                                       {capacity, min_after_dequeue})
                                    : Queue::fifo(graph, "queue", {{DType::int32, {}}}, capacity)},
        session{graph, options} {}

  std::future<Result<Tensors>> put(const Ints& values, const RunOptions& options = {}) {
    return session.run_future({{batch, Tensor::of(values)}}, {}, {enqueue}, options);
  }
  Ints take(int count, const RunOptions& options = {}) {
    return session.run({}, queue.dequeue_many(count), {}, options)[0].to_vector<int32_t>();
  }
  Ints rest() {
    session.run({}, {}, {queue.close()});
    return session.run({}, queue.dequeue_up_to(1'000'000))[0].to_vector<int32_t>();
  }
  int32_t size() { return session.run({}, {queue.size()})[0].item<int32_t>(); }

  Graph graph;
  Queue queue;
  Output batch = graph.placeholder<int32_t>("batch", {any});
  Operation enqueue = queue.enqueue_many({batch});
  Session session;
};

bool is_waiting(const std::future<Result<Tensors>>& step) {
  return step.wait_for(20ms) == std::future_status::timeout;
}

TEST_CASE("1,000 dequeues wait with no thread blocked") {
  IntQueue q{10, 0, {.runtime = Runtime{1}}};
  const Fetches element = q.queue.dequeue();
  const Output other_work = -q.graph.constant(1);
  CHECK(q.session.run_future({}, {other_work}).get().ok());
  const size_t threads = thread_count();
  std::vector<std::future<Result<Tensors>>> waiting(1000);
  for (auto& step : waiting) step = q.session.run_future({}, element);

  CHECK(q.session.run_future({}, {other_work}).get().ok());
  CHECK(is_waiting(waiting.front()));
  CHECK(thread_count() == threads);
  CHECK(q.put(counting(1000)).get().ok());
  for (int32_t i = 0; i < 1000; ++i) REQUIRE(waiting[i].get().value()[0].item<int32_t>() == i);
}

TEST_CASE("a timed-out dequeue leaves its queue whole") {
  const int64_t min_after_dequeue = GENERATE(0, 3);
  IntQueue undisturbed{10, min_after_dequeue};
  IntQueue q{10, min_after_dequeue};
  CHECK(undisturbed.put(counting(8)).get().ok());
  CHECK(q.put(counting(8)).get().ok());
  const Error error = error_of([&] { q.take(9, RunOptions::within(100ms)); });
  CHECK(error.code() == ErrorCode::deadline_exceeded);
  CHECK(q.size() == 8);
  CHECK(q.rest() == undisturbed.rest());
}

TEST_CASE("a step that is cancelled after its dequeue gives the elements back") {
  IntQueue q{10};
  Gate gate;
  CHECK(q.put({1, 2, 3}).get().ok());
  std::stop_source stop;
  auto step = q.session.run_future({}, {-gate.hold(q.queue.dequeue_many(2)[0])}, {},
                                   {.stop = stop.get_token()});
  REQUIRE(gate.reached_by(1));
  CHECK(q.session.snapshot().state.at("queue/queue:0") == Tensor::of<int32_t>({1, 2, 3}));
  stop.request_stop();
  gate.open();
  CHECK(step.get().error().code() == ErrorCode::cancelled);
  CHECK(q.rest() == Ints{1, 2, 3});
}

TEST_CASE("an element that makes its step fail is not served again") {
  IntQueue q{10};
  CHECK(q.put({0, 2}).get().ok());
  const Output quotient = floor_div(8, q.queue.dequeue()[0]);
  CHECK_THROWS_WITH(q.session.run({}, {quotient}), Contains("by zero"));
  CHECK(q.session.run({}, {quotient})[0] == Tensor::scalar(4));
}

TEST_CASE("an enqueue waits for room, and batches may exceed the capacity") {
  IntQueue q{3};
  auto putting = q.put(counting(10));
  CHECK(is_waiting(putting));
  CHECK(q.size() == 3);
  CHECK(q.put({99}, RunOptions::within(5ms)).get().error().code() == ErrorCode::deadline_exceeded);
  CHECK(q.take(8) == counting(8));
  CHECK(putting.get().ok());
  CHECK(q.rest() == Ints{8, 9});
}

TEST_CASE("closing a queue ends its waits and loses nothing") {
  IntQueue q{2};
  auto putting = q.put({1, 2, 3});
  REQUIRE(is_waiting(putting));
  const bool cancel_pending = GENERATE(false, true);
  q.session.run({}, {}, {q.queue.close(cancel_pending)});
  CHECK(q.put({4}).get().error().code() == ErrorCode::cancelled);
  CHECK(error_of([&] { q.take(4); }).code() == ErrorCode::out_of_range);
  CHECK(putting.get().ok() == !cancel_pending);
  CHECK(q.rest() == (cancel_pending ? Ints{1, 2} : Ints{1, 2, 3}));
  CHECK_THROWS_WITH(q.rest(), Contains("\"queue\" is closed"));
}

TEST_CASE("a shuffling queue keeps its minimum, and its order is the seed's alone") {
  IntQueue roomy{100, 5, {.seed = 1}};
  IntQueue tight{6, 5, {.seed = 1}};
  IntQueue reseeded{100, 5, {.seed = 2}};
  const std::array puts{roomy.put(counting(50)), tight.put(counting(50)),
                        reseeded.put(counting(50))};
  Ints order = roomy.take(45);
  CHECK(order == tight.take(45));
  CHECK(order != reseeded.take(45));
  CHECK(error_of([&] { roomy.take(1, RunOptions::within(5ms)); }).code() ==
        ErrorCode::deadline_exceeded);
  for (const int32_t value : roomy.rest()) order.push_back(value);
  CHECK(order != counting(50));
  std::ranges::sort(order);
  CHECK(order == counting(50));
}

TEST_CASE("one step may wait on a queue that it also fills") {
  IntQueue q{1};
  const Output element = q.queue.dequeue()[0];
  const Variable v = q.graph.variable("v", Tensor::scalar(4));
  CHECK(q.session.run({}, {element + v}, {q.queue.enqueue({v * 2})})[0] == Tensor::scalar(12));
}

TEST_CASE("a step that waits for input holds no variable, and reads the latest value") {
  IntQueue q{1};
  const Variable v = q.graph.variable("v", Tensor::scalar(1));
  const Output y = v * 2 + q.queue.dequeue()[0];
  q.session.run({}, {v});
  auto step = q.session.run_future({}, {y});
  REQUIRE(is_waiting(step));
  q.session.run({}, {}, {assign_add(v, 9)});
  CHECK(q.put({3}).get().ok());
  CHECK(step.get().value()[0] == Tensor::scalar(23));
  CHECK(q.session.runtime().stats().variable_copies == 0);
}

TEST_CASE("steps in flight are bounded") {
  IntQueue q{1, 0, {.max_steps_in_flight = 2}};
  const Fetches element = q.queue.dequeue();
  const std::array parked{q.session.run_future({}, element), q.session.run_future({}, element)};
  CHECK(q.session.run_future({}, element).get().error().code() == ErrorCode::resource_exhausted);
  q.graph.variable("late", Tensor::scalar(7));
  CHECK(q.session.snapshot().variables.at("late") == Tensor::scalar(7));
}

TEST_CASE("a queue checks what it is given") {
  Graph graph;
  const Queue pairs = Queue::fifo(graph, "pairs", {{DType::float32, {2}}, {DType::string, {}}}, 4);
  const Output a = graph.placeholder<float>("a");
  const Output b = graph.placeholder<std::string>("b");
  const Feeds uneven{{a, Tensor{DType::float32, {3, 2}}}, {b, Tensor{DType::string, {2}}}};
  CHECK_THROWS_WITH(pairs.enqueue({a}), Contains("2 components"));
  CHECK_THROWS_WITH(Session{graph}.run(uneven, {}, {pairs.enqueue_many({a, b})}),
                    Contains("component 1 of \"pairs\""));
  CHECK_THROWS_WITH(pairs.dequeue_many(-1), Contains("-1"));
  CHECK_THROWS_WITH(Queue::fifo(graph, "ragged", {{DType::int8, {any}}}, 4).dequeue_many(2),
                    Contains("cannot stack"));
  CHECK_THROWS_WITH(Queue::shuffling(graph, "stuck", {{DType::int8, {}}}, {4, 4}),
                    Contains("below the capacity"));
}

TEST_CASE("elements that several steps give back keep their order") {
  IntQueue q{10};
  const Queue empty = Queue::fifo(q.graph, "empty", {{DType::int32, {}}}, 1);
  const Variable v = q.graph.variable("v", Tensor::scalar(0));
  const Fetches both{q.queue.dequeue()[0], empty.dequeue()[0]};
  const Operation unrelated_write = assign(v, empty.size());
  CHECK(q.put({1, 2, 3}).get().ok());
  CHECK(q.size() == 3);
  std::array<std::stop_source, 2> stops;
  std::array<std::future<Result<Tensors>>, 2> steps;
  for (const int i : {0, 1}) {
    steps[i] = q.session.run_future({}, both, {unrelated_write}, {.stop = stops[i].get_token()});
    REQUIRE(is_waiting(steps[i]));
  }
  REQUIRE(eventually([&] { return q.size() == 1; }));
  for (const int i : {0, 1}) {
    stops[i].request_stop();
    CHECK(steps[i].get().error().code() == ErrorCode::cancelled);
  }
  CHECK(q.rest() == Ints{1, 2, 3});
}

TEST_CASE("a variable's value is from before its step's writes, also across waits") {
  IntQueue q{1};
  const Variable v = q.graph.variable("v", Tensor::scalar(1));
  const Variable other = q.graph.variable("other", Tensor::scalar(0));
  const Targets writes{assign(v, q.queue.dequeue()[0]), assign_add(other, 1)};
  for (int32_t i = 1; i < 50; ++i) {
    CHECK(q.put({i + 1}).get().ok());
    REQUIRE(q.session.run({}, {v}, writes)[0].item<int32_t>() == i);
  }
}

TEST_CASE("a snapshot holds each element once while steps move them between queues") {
  IntQueue q{4};
  const Queue narrow = Queue::fifo(q.graph, "narrow", {{DType::int32, {}}}, 1);
  const Targets moves{narrow.enqueue_many(q.queue.dequeue_many(2)),
                      q.queue.enqueue_many(narrow.dequeue_many(2))};
  CHECK(q.put({1, 2, 3, 4}).get().ok());
  auto moving = std::async(std::launch::async, [&] {
    for (int i = 0; i < 3000; ++i) q.session.run({}, {}, moves);
  });
  do {
    const NamedTensors state = q.session.snapshot().state;
    REQUIRE(state.at("queue/queue").values<int64_t>()[0] +
                state.at("queue/narrow").values<int64_t>()[0] ==
            4);
  } while (moving.wait_for(0s) == std::future_status::timeout);
  moving.get();
}

TEST_CASE("a step that is stopped after its commit says so") {
  IntQueue q{1};
  const Operation train = Sgd{}.minimize(square(q.graph.variable("v", Tensor::scalar(1.0))));
  const auto scope = q.graph.control_dependencies({train});
  std::stop_source stop;
  auto step = q.session.run_future({}, q.queue.dequeue(), {}, {.stop = stop.get_token()});
  REQUIRE(eventually([&] { return q.session.step() == 1; }));
  stop.request_stop();
  CHECK_THAT(step.get().error().what(), Catch::StartsWith("after the step had committed"));
}

}  // namespace
}  // namespace actorflow::test
