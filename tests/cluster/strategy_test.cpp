#include "tests/cluster/strategy_support.hpp"

namespace actorflow::test {
namespace {

using enum StrategyKind;

/// Its last batch of an epoch has one record, so other replicas get none. One kernel is large
/// enough for an all-reduce to cut it.
struct MixedModel {
  static constexpr int64_t records = 65;

  explicit MixedModel(bool regularized = false, int64_t vocabulary = 50) {
    const Dataset data =
        Dataset::from_tensors({random_tensor({records, 3}, 1, 0, 50).cast(DType::int32),
                               random_tensor({records, 300}, 2).cast(DType::float32),
                               random_tensor({records}, 3, 0, 4).cast(DType::int64)});
    const Outputs batch = Input{graph, "input", data.shuffle(records).batch(16).repeat()}.next();
    const Output embedded = nn::Embedding{.vocabulary = vocabulary, .units = 8}(batch[0]);
    Output x = nn::dense(concat({nn::flatten(embedded), batch[1]}, 1), 256);
    if (regularized) x = nn::dropout(nn::BatchNorm{}(x, true), 0.2);
    const Output loss = mean(softmax_cross_entropy(nn::dense(tanh(x), 4), batch[2]));
    model = {
        batch, loss, [](const Gradients& gradients) {
          return Momentum{.learning_rate = 0.05, .clipping = {.global_norm = 1}}.apply(gradients);
        }};
  }

  NamedTensors train_alone(int steps) const {
    const Operation train = model.optimizer(compute_gradients(model.loss));
    Session session{graph, {.runtime = Runtime{1}}};
    for (int step = 0; step < steps; ++step) session.run({}, {}, {train});
    return session.snapshot().variables;
  }

  Graph graph;
  TrainingModel model;
};

NamedTensors trained(bool regularized, const TaskCounts& tasks, const StrategyOptions& options) {
  RunningStrategy running{MixedModel{regularized}.model, tasks, options};
  int64_t records = 0;
  for (const StepOutcome& outcome : running.run(10)) records += outcome.records;
  CHECK(records == 2 * MixedModel::records);
  CHECK(running.session->step() == 10);
  return running.weights();
}

TEST_CASE("strategies in one process: replicas match one, with a batch that does not divide") {
  const NamedTensors expected = MixedModel{}.train_alone(10);
  CHECK(distance(expected, MixedModel{}.train_alone(9)) > 1e-3);
  for (const int replicas : {2, 3, 5, 20})
    CHECK(distance(trained(false, {}, {.replicas = replicas}), expected) < 1e-5);
  CHECK(digest(trained(true, {}, {})) == digest(MixedModel{true}.train_alone(10)));
}

TEST_CASE("strategies: sync and allreduce on 1, 2 and 3 workers match one process") {
  const NamedTensors expected = MixedModel{}.train_alone(10);
  for (const int workers : {1, 2, 3}) {
    CAPTURE(workers);
    CHECK(distance(trained(false, {{"ps", 2}, {"worker", workers}}, {}), expected) < 1e-5);
    CHECK(distance(trained(false, {{"worker", workers}}, {allreduce}), expected) < 1e-5);
  }
}

TEST_CASE(
    "strategies: the digest depends on the replicas, and not on the cluster or the strategy") {
  const std::string expected = digest(trained(true, {}, {.replicas = 5}));
  const StrategyKind kind = GENERATE(sync, allreduce);
  CAPTURE(to_string(kind));
  for (const TaskCounts& tasks : std::vector<TaskCounts>{
           {{"ps", 1}, {"worker", 1}}, {{"worker", 2}}, {{"ps", 3}, {"chief", 1}, {"worker", 2}}})
    CHECK(digest(trained(true, tasks, {.kind = kind, .replicas = 5})) == expected);
  CHECK(digest(trained(true, {}, {.kind = kind, .devices = 3, .replicas = 5})) == expected);
  CHECK(digest(trained(true, {{"worker", 2}}, {.kind = kind, .devices = 2, .replicas = 5})) ==
        expected);
}

TEST_CASE("strategies: a model's own changes to variables are made once in a step") {
  const auto train_on = [](const TaskCounts& tasks, StrategyKind kind) {
    Graph graph;
    const Outputs batch = Input{graph, "input", Dataset::range(6).batch(6).repeat()}.next();
    const auto state = [&](const char* name, const Tensor& value) {
      return graph.variable(name, value, {.trainable = false});
    };
    const Variable calls = state("calls", Tensor::scalar(0));
    const Variable seen = state("seen", Tensor{DType::int32, {6}});
    const Variable average = state("average", Tensor::scalar(0.0F));
    const Output scale = graph.placeholder<float>("scale", {});
    nn::Embedding embedding{.vocabulary = 6, .units = 4};
    nn::BatchNorm norm;
    const auto body = [&](const Outputs& now) {
      return Outputs{now[0] + 1,
                     now[1] + mean(tanh(norm(embedding(batch[0]) * now[1], true) + now[1]))};
    };
    Output loss = while_loop(
        {graph.constant(0), graph.constant(0.5F)}, [](const Outputs& now) { return now[0] < 2; },
        body)[1];
    {
      const auto counted = graph.control_dependencies({assign_add(calls, 1)});
      loss = loss * scale;
    }
    const TrainingModel model{
        batch,
        loss,
        [](const Gradients& g) { return Adam{}.apply(g); },
        {scatter_add(seen, batch[0], 1), assign(average, mean(cast(batch[0], DType::float32)))}};
    RunningStrategy running{model, tasks, {.kind = kind, .replicas = 3}};
    running.run(4, {{{scale, Tensor::scalar(2.0F)}}});
    const NamedTensors weights = running.weights();
    CHECK(weights.at("calls").item<int32_t>() == 4);
    CHECK(weights.at("seen") == Tensor::of<int32_t>({4, 4, 0, 0, 0, 0}));
    CHECK(weights.at("average").item<float>() == Approx(2.5));
    return digest(weights);
  };
  const std::string expected = train_on({}, sync);
  CHECK(train_on({{"ps", 2}, {"worker", 3}}, sync) == expected);
  CHECK(train_on({{"worker", 3}}, allreduce) == expected);
}

TEST_CASE("strategies: 16 tasks train to the weights of one process") {
  const std::string expected = digest(trained(true, {}, {.replicas = 12}));
  const StrategyKind kind = GENERATE(sync, allreduce);
  CHECK(digest(trained(true, {{"ps", 4}, {"worker", 12}}, {kind})) == expected);
}

TEST_CASE("strategies: a checkpoint goes on under another strategy, on another cluster") {
  const Scratch scratch;
  const SessionOptions saving{.checkpoints = scratch / "run"};
  const auto go_on = [&](const TaskCounts& tasks, StrategyKind kind, int64_t steps) {
    RunningStrategy running{MixedModel{true}.model, tasks, {.kind = kind, .replicas = 3}, saving};
    running.run(steps);
    running.session->save();
    return digest(running.weights());
  };
  go_on({{"ps", 3}, {"worker", 3}}, sync, 3);
  go_on({{"worker", 2}}, allreduce, 4);
  CHECK(go_on({}, sync, 3) == digest(trained(true, {}, {.replicas = 3})));
}

TEST_CASE("strategies: compression halves the bytes, and mirrors keep the same bits") {
  const StrategyKind kind = GENERATE(sync, allreduce);
  std::vector<double> bytes;
  std::vector<NamedTensors> weights;
  for (const bool compress : {false, true}) {
    RunningStrategy running{
        MixedModel{}.model, {{"ps", 1}, {"worker", 3}}, {.kind = kind, .compress = compress}};
    running.run(1);
    const uint64_t before = running.tasks->sent().bytes;
    running.run(3);
    bytes.push_back(static_cast<double>(running.tasks->sent().bytes - before));
    weights.push_back(running.weights());
    for (const auto& [name, value] : weights.back()) {
      if (kind == sync) break;
      Graph graph = running.strategy->graph();
      const Output mirror = graph.output("_mirror_2/" + name);
      const Output read =
          graph.add("ReadVariableOp", {mirror}, {{"dtype", value.dtype()}}).output();
      CHECK(running.session->run({}, {read})[0] == value);
    }
  }
  CHECK(bytes[1] < 0.6 * bytes[0]);
  CHECK(distance(weights[0], weights[1]) > 0);
  CHECK(distance(weights[0], weights[1]) < 1e-2);
}

TEST_CASE(
    "strategies: a step sends each weight as seldom as it can, and only a table's used rows") {
  constexpr double dense_bytes = 4 * (324 * 256 + 256 * 4);
  const auto bytes_in_a_step = [](const TaskCounts& tasks, const StrategyOptions& options) {
    RunningStrategy running{MixedModel{false, 100'000}.model, tasks, options};
    running.run(1);
    const uint64_t before = running.tasks->sent().bytes;
    running.run(2);
    return static_cast<double>(running.tasks->sent().bytes - before) / 2;
  };
  // To each worker and back, however many replicas it runs.
  CHECK(bytes_in_a_step({{"ps", 2}, {"worker", 2}}, {.replicas = 4}) < 4.2 * dense_bytes);
  CHECK(bytes_in_a_step({{"worker", 4}}, {allreduce}) < 6.3 * dense_bytes);
}

TEST_CASE("strategies: variables are spread by their bytes, unless the model places them") {
  Graph graph;
  const Outputs batch = Input{graph, "input", Dataset::range(8).batch(4).repeat()}.next();
  Output loss = mean(cast(batch[0], DType::float32));
  for (const int64_t size : {10, 1000, 20, 30})
    loss = loss * sum(graph.variable("of_" + std::to_string(size), Tensor{DType::float32, {size}}));
  {
    const auto there = graph.device_scope("/job:worker/task:0");
    loss = loss * graph.variable("pinned", Tensor::scalar(1.0F));
  }
  const Strategy strategy{{batch, loss, [](const Gradients& g) { return Adam{}.apply(g); }},
                          {.cluster = ClusterSpec::parse("ps=a:1,b:1;worker=c:1")}};
  const auto device = [&](const std::string& name) {
    return strategy.graph().operation(name).def().device;
  };
  for (const char* name : {"of_1000", "adam/of_1000/m"})
    CHECK(device(name) == TaskName{"ps", 0}.device().to_string());
  for (const char* name : {"of_10", "of_20", "of_30", "adam/of_30/v"})
    CHECK(device(name) == TaskName{"ps", 1}.device().to_string());
  CHECK(device("adam/pinned/m") == "/job:worker/task:0");
}

TEST_CASE("strategies in one process: async with no staleness is the training of one replica") {
  CHECK(digest(trained(false, {}, {.kind = async, .replicas = 3, .staleness = 0})) ==
        digest(MixedModel{}.train_alone(10)));
}

TEST_CASE("strategies in one process: what cannot work is refused") {
  const auto refusal = [](const StrategyOptions& options) {
    return std::string{error_of([&] { Strategy(MixedModel{}.model, options); }).what()};
  };
  CHECK_THAT(refusal({.kind = async, .devices = 2, .backup_workers = 1}), Contains("with async"));
  CHECK_THAT(refusal({.devices = 2, .backup_workers = 2}), Contains("none of the 2"));
  CHECK_THAT(refusal({.kind = allreduce, .steps_in_flight = 2}), Contains("in flight"));
  CHECK_THAT(refusal({.staleness = 1}), Contains("async"));
  CHECK_THAT(refusal({.replicas = -1}), Contains("replicas must be"));
  CHECK_THAT(refusal({.replicas = 2, .shard = ShardPolicy::off}), Contains("OFF"));
  CHECK_THAT(refusal({.replicas = 2, .shard = ShardPolicy::file}), Contains("0 files"));
  CHECK_THAT(refusal({.sleep = InjectedSleep{1, 1}}), Contains("no worker 1"));
  CHECK_THAT(refusal({.cluster = ClusterSpec::parse("ps=a:1")}), Contains("no task to train on"));

  MixedModel mixed;
  TrainingModel wrong = mixed.model;
  wrong.batch = {identity(wrong.batch[0])};
  CHECK_THROWS_WITH(Strategy(wrong, {}), Contains("Input::next"));
  Strategy strategy{mixed.model, {}};
  Session session{mixed.graph};
  CHECK_THROWS_WITH(strategy.run(session, 1), Contains("start"));
  CHECK_THROWS_WITH(strategy.start(session), Contains("strategy's graph"));
}

}  // namespace
}  // namespace actorflow::test
