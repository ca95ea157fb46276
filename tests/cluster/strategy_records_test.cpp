// Whatever the timing, each record is trained once in each epoch.
#include <actorflow/data_files.hpp>

#include "tests/cluster/strategy_support.hpp"
#include "tests/support/test_ops.hpp"

namespace actorflow::test {
namespace {

using enum StrategyKind;

constexpr int64_t record_count = 48;

/// Every record has a weight of its own, in a dense variable and in a sparse one. A step takes from
/// it the record's share of the step, so it is below zero if and only if the record was trained,
/// and with steps of one size it tells how often.
TrainingModel tally_of(const Dataset& batches) {
  Graph graph;
  const Outputs batch = Input{graph, "input", batches}.next();
  const Variable dense = graph.variable("dense", Tensor{DType::float64, {record_count}});
  const Variable sparse = graph.variable("sparse", Tensor{DType::float64, {record_count}});
  const Output chosen = sum(one_hot(batch[0], record_count, DType::float64) * dense, {1});
  return {batch, mean(chosen + gather_rows(sparse, batch[0])),
          [](const Gradients& gradients) { return Sgd{1}.apply(gradients); }};
}

Dataset in_eights() { return Dataset::range(record_count).shuffle(20).batch(8).repeat(); }

/// For each record, how often it was trained in steps of eight.
std::vector<double> tallies(RunningStrategy& running) {
  const NamedTensors weights = running.weights();
  CHECK(distance(weights.at("dense"), weights.at("sparse")) < 1e-12);
  std::vector<double> counts = as_doubles(weights.at("dense"));
  for (double& count : counts) count *= -8;
  return counts;
}

std::vector<double> each(double count) { return std::vector<double>(record_count, count); }

const TaskCounts three_workers{{"ps", 2}, {"worker", 3}};
/// It never answers in a test's time.
constexpr InjectedSleep stuck_worker{1, 3600};

const std::vector<StrategyOptions> overlapping{
    {.kind = async},
    {.kind = async, .replicas = 5, .steps_in_flight = 2},
    {.kind = async, .staleness = 1, .sleep = InjectedSleep{0, 0.01}},
    {.kind = async, .sleep = InjectedSleep{2, 0.02}},
    {.replicas = 2, .steps_in_flight = 3},
    {.backup_workers = 1, .workers_read = true},
    {.backup_workers = 2, .sleep = InjectedSleep{0, 0.005}},
    {.backup_workers = 1, .sleep = stuck_worker}};

TEST_CASE("strategies: steps that overlap train each record once in each epoch") {
  const size_t index = GENERATE(Catch::Generators::range<size_t>(0, overlapping.size()));
  CAPTURE(index);
  RunningStrategy running{tally_of(in_eights()), three_workers, overlapping[index]};
  for (int epoch = 1; epoch <= 3; ++epoch) {
    for (const StepOutcome& outcome : running.run(6)) {
      CHECK(outcome.records == 8);
      CHECK(outcome.overlapping_steps <= overlapping[index].staleness.value_or(INT_MAX));
    }
    CHECK(tallies(running) == each(epoch));
  }
}

TEST_CASE("strategies: a run that is stopped and saved loses no record, and repeats none") {
  const size_t index = GENERATE(Catch::Generators::range<size_t>(0, overlapping.size()));
  CAPTURE(index);
  const Scratch scratch;
  const SessionOptions saving{.checkpoints = scratch / "run"};
  {
    RunningStrategy running{tally_of(in_eights()), three_workers, overlapping[index], saving};
    std::stop_source stop;
    const auto made = running.run(600, {.on_step = [&](const StepOutcome&) { stop.request_stop(); },
                                        .stop = stop.get_token()});
    CHECK(made.size() < 60);
    CHECK(running.session->step() == std::ssize(made));
    running.session->save();
  }
  const StrategyOptions& before = overlapping[index];
  const int replicas = before.replicas > 0 ? before.replicas : 3 - before.backup_workers;
  RunningStrategy resumed{
      tally_of(in_eights()), {}, {.kind = before.kind, .replicas = replicas}, saving};
  resumed.run(60 - resumed.session->step());
  CHECK(tallies(resumed) == each(10));
}

TEST_CASE("strategies: an input that ends is trained to its end") {
  const size_t index = GENERATE(Catch::Generators::range<size_t>(0, overlapping.size()));
  CAPTURE(index);
  RunningStrategy running{tally_of(Dataset::range(record_count).batch(8).repeat(2)), three_workers,
                          overlapping[index]};
  CHECK(error_of([&] { running.run(INT64_MAX); }).code() == ErrorCode::out_of_range);
  CHECK(tallies(running) == each(2));
}

TEST_CASE("strategies: the batch of a worker that is stuck is queued again") {
  RunningStrategy running{
      tally_of(in_eights()), three_workers, {.backup_workers = 1, .sleep = InjectedSleep{0, 3600}}};
  int late = 0;
  for (const StepOutcome& outcome : running.run(6)) late += outcome.late_batches;
  CHECK(late >= 1);
  for (const Input& input : running.strategy->inputs()) {
    for (const PlacedNode& node : running.session->placement({}, input.next()))
      CHECK(node.device.task == running.tasks->spec().chief().index);
  }
  CHECK(tallies(running) == each(1));
}

TEST_CASE("strategies in one process: a device can be a backup") {
  RunningStrategy running{
      tally_of(in_eights()), {}, {.devices = 3, .backup_workers = 1, .sleep = stuck_worker}};
  running.run(12);
  CHECK(tallies(running) == each(2));
}

TEST_CASE("strategies in one process: async replicas take over the batches of one that waits") {
  // The first step cannot finish until all the others have.
  std::optional<AsyncCall> held;
  std::mutex mutex;
  TrainingModel model = tally_of(in_eights());
  model.loss = model.loss + with_async_kernel(cast(sum(model.batch[0]) * 0, DType::float64),
                                              [&](const AsyncCall& call) {
                                                const std::lock_guard lock{mutex};
                                                if (held) return call.finish(call.inputs());
                                                held = call;
                                              });
  // The update must wait for it too.
  model.updates = {model.loss};
  RunningStrategy running{model, {}, {.kind = async, .replicas = 2}};
  int ended = 0;
  running.run(30, {.on_step = [&](const StepOutcome&) {
                if (++ended == 29) held->finish(held->inputs());
              }});
  CHECK(tallies(running) == each(5));
}

TEST_CASE("strategies: uneven shards of files end their epochs together") {
  const Scratch scratch;
  int64_t next = 0;
  for (const int lines : {29, 2, 11, 6}) {
    std::string text;
    for (int line = 0; line < lines; ++line) text += std::to_string(next++) + "\n";
    put_file(scratch / ("part-" + std::to_string(100 + next)), text);
  }
  const auto parse = [](const Tensors& line) {
    return Tensors{Tensor::scalar<int64_t>(std::stoll(line[0].item<std::string>()))};
  };
  const Dataset batches = read_lines(scratch / "part-*")
                              .map(parse, {{"", {DType::int64, {}}}})
                              .shuffle(10)
                              .batch(7)
                              .repeat();
  const ShardPolicy policy = GENERATE(ShardPolicy::file, ShardPolicy::range, ShardPolicy::data);
  const StrategyKind kind = GENERATE(sync, async, allreduce);
  CAPTURE(to_string(policy), to_string(kind));
  RunningStrategy running{tally_of(batches), {{"worker", 3}}, {.kind = kind, .shard = policy}};
  std::vector<double> before = each(0);
  for (int epoch = 0; epoch < 2; ++epoch) {
    int64_t records = 0;
    while (records < record_count) records += running.run(1).at(0).records;
    CHECK(records == record_count);
    const std::vector<double> after = tallies(running);
    for (int64_t record = 0; record < record_count; ++record) CHECK(after[record] > before[record]);
    before = after;
  }
}

}  // namespace
}  // namespace actorflow::test
