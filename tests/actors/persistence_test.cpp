#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

struct Model {
  explicit Model(int64_t outputs = 2) : head{.units = outputs, .name = "head"} {
    const Output x = graph.constant(random_tensor({8, 3}));
    train = Adam{.learning_rate = 0.1}.minimize(mean(square(head(nn::dropout(body(x), 0.5)))));
  }
  void steps(Session& session, int count) const {
    for (int i = 0; i < count; ++i) session.run({}, {}, {train});
  }

  Graph graph;
  nn::Dense body{.units = 4, .name = "body"};
  nn::Dense head;
  Operation train;
};

/// A folder with a checkpoint of `model` at step 3.
struct SavedModel {
  SavedModel() {
    Session session{model.graph, {.checkpoints = folder, .seed = 5}};
    model.steps(session, 3);
    session.save({.metadata = {{"position", int64_t{42}}}});
    model.steps(session, 1);
  }

  Scratch scratch;
  std::filesystem::path folder = scratch / "run";
  Model model;
};

TEST_CASE_METHOD(SavedModel, "a restored session goes on exactly as the saved one would have") {
  Session undisturbed{model.graph, {.seed = 5}};
  model.steps(undisturbed, 6);
  Session restored{model.graph, {.checkpoints = folder}};
  CHECK(restored.step() == 3);
  CHECK(restored.restored()->metadata.get<int64_t>("position") == 42);
  model.steps(restored, 3);
  CHECK(restored.snapshot().variables == undisturbed.snapshot().variables);
}

TEST_CASE_METHOD(SavedModel, "a checkpoint of another model is refused, and left as it is") {
  const auto open = [&](const Graph& graph) {
    const Session session{graph, {.checkpoints = folder}};
  };
  CHECK_THROWS_WITH(open(Model{5}.graph),
                    Contains("another model") &&
                        Contains("\"head/kernel\" is float64 [4, 2], not float64 [4, 5]"));
  Graph other;
  other.variable("w", Tensor::scalar(1.0));
  CHECK_THROWS_WITH(open(other), Contains(folder.string()) && Contains("no variable \"w\""));
  CHECK(read_checkpoint(folder).step == 3);
}

TEST_CASE_METHOD(SavedModel, "a graph that uses part of a checkpoint does not lose the rest") {
  const NamedTensors saved = read_checkpoint(folder).variables;
  Graph graph;
  Session session{graph, {.checkpoints = folder}};
  const Variable late = graph.variable("head/bias", Tensor{DType::float64, {2}});
  CHECK(session.run({}, {late})[0] == saved.at("head/bias"));
  session.save();
  session.wait_for_save();
  CHECK(read_checkpoint(folder).variables == saved);
}

TEST_CASE_METHOD(SavedModel, "a warm start takes the weights that fit, and nothing else") {
  std::string warning;
  const Model wider{5};
  Session session{wider.graph,
                  {.warm_start = WarmStart{folder},
                   .on_warning = [&](const std::string& text) { warning = text; }}};
  const NamedTensors values = session.snapshot().variables;
  CHECK(values.at("body/kernel") == read_checkpoint(folder).variables.at("body/kernel"));
  CHECK(values.at("adam/body/kernel/m") == Tensor{DType::float64, {3, 4}});
  CHECK(values.at("adam/step").item<int64_t>() == 0);
  CHECK(session.step() == 0);
  CHECK_THAT(warning, Contains("head/kernel, head/bias"));
  CHECK_THROWS_WITH(session.save(), Contains("no checkpoint folder"));
}

TEST_CASE("queues, random counters and unset variables survive a restore") {
  const Scratch scratch;
  Graph graph;
  const Queue numbers = Queue::shuffling(graph, "numbers", {{DType::int32, {}}}, {20, 4});
  const Queue ragged = Queue::fifo(graph, "ragged", {{DType::string, {any}}}, any);
  const Variable unset = graph.variable("unset", DType::int8, {});
  const Fetches next{numbers.dequeue_many(4)[0], ragged.dequeue()[0],
                     random_uniform(sizes(graph, {})), unset.is_initialized()};

  Session first{graph, {.checkpoints = scratch / "run"}};
  first.run({}, {}, {numbers.enqueue_many({range(0, graph.constant(12))})});
  for (const size_t words : {1, 2, 3})
    first.run({}, {},
              {ragged.enqueue({graph.constant(Tensor::of(std::vector<std::string>(words, "w")))})});
  first.run({}, next, {numbers.close()});
  first.save();
  const std::array expected{first.run({}, next), first.run({}, next)};
  first.close();

  Session second{graph, {.checkpoints = scratch / "run"}};
  for (const Tensors& values : expected) CHECK(second.run({}, next) == values);
}

}  // namespace
}  // namespace actorflow::test
