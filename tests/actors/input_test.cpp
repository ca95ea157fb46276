// Datasets that steps read inside the graph.
#include <actorflow/input.hpp>

#include "actors/state/input_reader.hpp"
#include "tests/support/datasets.hpp"

namespace actorflow::test {
namespace {

Dataset batches() { return Dataset::range(50).shuffle(16).batch(4).repeat(2).prefetch(3); }

/// Until the input ends.
Numbers rest_of(Session& session, const Output& next) {
  Numbers all;
  const Error end = error_of([&] {
    while (true) {
      for (const int64_t number : numbers_in(session.run({}, Fetches{next}))) all.push_back(number);
    }
  });
  CHECK(end.code() == ErrorCode::out_of_range);
  return all;
}

TEST_CASE("steps read a dataset to its end, and from the start after a restart", "[input]") {
  Graph graph;
  const Input input{graph, "input", batches()};
  const Output next = input.next()[0];
  Session session{graph, {.seed = 3}};
  CHECK(input_stats(session, input).records == 0);
  const Numbers expected = drain(batches(), {.seed = 3});
  CHECK(rest_of(session, next) == expected);
  CHECK(input_stats(session, input).records == 100);
  CHECK(input_stats(session, input).wait_seconds > 0);
  for (int i = 0; i < 20; ++i) {
    session.run({}, {}, {input.restart()});
    CHECK(numbers_in(session.run({}, Fetches{next}))[0] == expected[0]);
  }
  session.run({}, {}, {input.restart()});
  CHECK(rest_of(session, next) == expected);
}

TEST_CASE("a checkpoint holds an input's position, through shuffle and prefetch", "[input]") {
  const Scratch scratch;
  Graph graph;
  const Output next = Input{graph, "input", batches()}.next()[0];
  Numbers pieced;
  for (int steps : {0, 1, 2, 0, 9, 1, 7, 6}) {
    Session session{graph, {.checkpoints = scratch / "run", .seed = 3}};
    while (steps-- > 0) {
      for (const int64_t number : numbers_in(session.run({}, Fetches{next})))
        pieced.push_back(number);
    }
    session.save();
  }
  CHECK(pieced == drain(batches(), {.seed = 3}));
  Session ended{graph, {.checkpoints = scratch / "run"}};
  CHECK(rest_of(ended, next).empty());
}

TEST_CASE("an element is used once, though steps overlap or are cancelled", "[input]") {
  const Scratch scratch;
  Graph graph;
  const Output next = Input{graph, "input", Dataset::range(8)}.next()[0];
  const Queue never = Queue::fifo(graph, "never", {{DType::int64, {}}}, 1);
  const Output stuck = [&] {
    const auto order = graph.control_dependencies({next});
    return never.dequeue()[0];
  }();
  const Output held = Queue{next.operation().input(0)}.size();
  {
    Session session{graph, {.checkpoints = scratch / "run"}};
    CHECK(session.run({}, {next})[0].item<int64_t>() == 0);
    REQUIRE(eventually([&] { return session.run({}, {held})[0].item<int32_t>() >= 3; }));
    std::stop_source stop;
    auto waiting = session.run_future({}, {stuck}, {}, {.stop = stop.get_token()});
    CHECK(session.run({}, {next})[0].item<int64_t>() == 2);
    CHECK(session.run({}, {next})[0].item<int64_t>() == 3);
    session.save();
    stop.request_stop();
    CHECK(waiting.get().error().code() == ErrorCode::cancelled);
    CHECK(rest_of(session, next) == Numbers{1, 4, 5, 6, 7});
  }
  {
    Session session{graph, {.checkpoints = scratch / "run"}};
    CHECK(session.run({}, {next})[0].item<int64_t>() == 1);
    session.save();
  }
  Session session{graph, {.checkpoints = scratch / "run"}};
  CHECK(rest_of(session, next) == Numbers{4, 5, 6, 7});
}

TEST_CASE("devices' weighted gradients train as one device does, across a restore", "[input]") {
  const Scratch scratch;
  const Dataset dataset =
      Dataset::from_tensors({random_tensor({23}).cast(DType::float32)}).batch(7).repeat(2);
  const auto train = [&](const std::string& name, const Dataset& steps, const auto& loss_of) {
    Graph graph;
    const Variable w = graph.variable("w", Tensor::scalar(1.0F));
    const Operation step =
        Sgd{.learning_rate = 0.1}.minimize(loss_of(Input{graph, "input", steps}.next(), w));
    for (int part = 0; part < 2; ++part) {
      Session session{graph, {.checkpoints = scratch / name}};
      for (int i = 0; i < (part == 0 ? 3 : 5); ++i) session.run({}, {}, {step});
      session.save();
    }
    Session session{graph, {.checkpoints = scratch / name}};
    CHECK(error_of([&] { session.run({}, {}, {step}); }).code() == ErrorCode::out_of_range);
    return session.run({}, {w})[0];
  };
  const Tensor alone = train(
      "alone", dataset, [](const Outputs& x, const Output& w) { return mean(square(x[0] - w)); });
  const Dataset shared = distribute_dataset(dataset, {3, 2, ShardPolicy::data}).for_worker();
  const Tensor together = train("together", shared, [](const Outputs& x, const Output& w) {
    Output loss = w * 0;
    for (size_t i = 0; i < x.size(); i += 2) {
      const Output errors = square(x[i] - w);
      loss = loss + x[i + 1] * sum(errors) / maximum(sum(ones_like(errors)), 1);
    }
    return loss;
  });
  CHECK(distance(alone, together) < 1e-6);
}

TEST_CASE("bookmarks merge into the elements that were used", "[input]") {
  const auto at = [](int64_t number, Numbers used) {
    return Bookmark{number, std::move(used), {number}}.to_tensor();
  };
  // Elements 3, 6 and 8 are unused: 4 and 5 were passed over, 7 was taken, and 11 is to be.
  const Bookmark merged =
      Bookmark::of_unused({at(3, {4, 5, 11}), at(4, {4, 5, 11}), at(8, {11}), at(9, {11})});
  CHECK(merged.number == 3);
  CHECK(merged.position == Numbers{3});
  CHECK(merged.used == Numbers{4, 5, 7, 11});
}

TEST_CASE("an input's errors reach the step that needs the element", "[input]") {
  const Scratch scratch;
  Graph graph;
  const Dataset broken = Dataset::range(9).map([](Tensors element) {
    if (element[0].item<int64_t>() == 2) throw Error{ErrorCode::data_loss, "a bad record"};
    return element;
  });
  const Input input{graph, "input", broken};
  const Output next = input.next()[0];
  {
    Session session{graph, {.checkpoints = scratch / "run"}};
    for (const int64_t number : {0, 1}) CHECK(session.run({}, {next})[0].item<int64_t>() == number);
    const Error error = error_of([&] { session.run({}, {next}); });
    CHECK(error.code() == ErrorCode::data_loss);
    CHECK_THAT(error.what(), Contains("a bad record"));
    const Operation enqueue = Queue{input.handle()}.enqueue({graph.constant(int64_t{1})});
    CHECK_THAT(error_of([&] { session.run({}, {}, {enqueue}); }).what(),
               Contains("only its dataset"));
    session.save();
  }

  graph.save(scratch / "graph");
  const Graph loaded = Graph::load(scratch / "graph");
  const Output loaded_next = loaded.output(next.name());
  Session unbound{loaded};
  CHECK_THAT(error_of([&] { unbound.run({}, {loaded_next}); }).what(), Contains("Input::bind"));
  CHECK_THAT(error_of([&] { Input::bind(loaded, "input", batches()); }).what(),
             Contains("components"));

  const Input other = Input::bind(loaded, "input", Dataset::range(3));
  Session session{loaded, {.checkpoints = scratch / "run"}};
  CHECK_THAT(error_of([&] { session.run({}, {loaded_next}); }).what(),
             Contains("another pipeline"));
  session.run({}, {}, {other.restart()});
  CHECK(rest_of(session, loaded_next) == Numbers{0, 1, 2});
}

TEST_CASE("a step gives up on an input that has nothing, and the session closes", "[input]") {
  Graph graph;
  const Dataset endless = Dataset::range(5).repeat().filter([](const Tensors&) { return false; });
  const Output next = Input{graph, "input", endless}.next()[0];
  Session session{graph};
  CHECK(error_of([&] { session.run({}, {next}, {}, RunOptions::within(20ms)); }).code() ==
        ErrorCode::deadline_exceeded);
}

TEST_CASE("map_graph computes with ops, but not with random ones", "[input]") {
  const Dataset squares =
      map_graph(Dataset::range(300).batch(2), [](const Outputs& x) { return Outputs{x[0] * x[0]}; },
                {"square"});
  Numbers expected = numbers_below(300);
  for (int64_t& number : expected) number *= number;
  CHECK(drain(squares, {.threads = 3}) == expected);
  CHECK(squares.components() == Components{{"square", {DType::int64, {any}}}});
  const auto noisy = [](const Outputs& x) {
    return Outputs{nn::dropout(cast(x[0], DType::float32), 0.5)};
  };
  CHECK_THAT(error_of([&] { map_graph(squares, noisy); }).what(), Contains("after a restore"));
}

}  // namespace
}  // namespace actorflow::test
