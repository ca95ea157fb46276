#include "actors/cluster/input_recipes.hpp"
#include "actors/jobs/job_recipe.hpp"
#include "tests/cluster/strategy_support.hpp"
#include "tests/support/small_job.hpp"
#include "tests/support/small_table.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

using Overrides = std::vector<std::string>;

/// The master is a client, so every worker makes its input from the job's recipe.
template <class Train>
TrainResult on_tasks(const TaskCounts& counts, TrainOptions options, const Train& train) {
  std::optional<TestCluster> tasks;
  if (!counts.empty()) options.cluster = tasks.emplace(counts).client();
  options.threads = 1;
  const TrainResult result = train(options);
  options.cluster.reset();
  return result;
}

struct ClusterJob : SmallJob {
  TrainResult run(const std::string& name, const TaskCounts& tasks, Overrides overrides = {},
                  TrainOptions options = {}) const {
    options.folder = scratch / name;
    options.overrides = std::move(overrides);
    return on_tasks(tasks, options, [&](const TrainOptions& all) { return train(file, all); });
  }
  NamedTensors weights(const std::string& name) const {
    return read_checkpoint(scratch / name).variables;
  }
  void use_model(const std::string& graph, const std::string& settings) const {
    const std::string text = contents_of(file);
    const size_t first = text.find("[[layers]]");
    edit(text.substr(first, text.find("[loss]") - first),
         "[model]\nfile = '" + (tensorflow_data / graph).string() + "'\n" + settings);
  }
};

const TaskCounts two_and_two{{"ps", 2}, {"worker", 2}};
const std::string allreduce = "cluster.strategy=allreduce";

TEST_CASE_METHOD(ClusterJob, "cluster job: it matches the plain job on the same global batches") {
  edit("type = \"batch_norm\"\nmomentum = 0.8", "type = \"dense\"\nunits = 3");
  edit("rate = 0.2", "rate = 0");
  edit("[optimizer]", "[optimizer]\ntype = 'momentum'\nclip_global_norm = 0.5");
  edit("epochs = 4", "epochs = 2");
  // The last batch has one record.
  edit("holdout = 100", "holdout = 119");
  const std::string stream = GENERATE("data.stream=false", "data.stream=true");
  const TrainResult plain = run("plain", {}, {stream});
  for (const int workers : {1, 2, 3}) {
    for (const std::string strategy : {"sync", "allreduce"}) {
      const std::string name = strategy + std::to_string(workers);
      CAPTURE(stream, name);
      const TrainResult result =
          run(name, {{"ps", 1}, {"worker", workers}}, {stream, "cluster.strategy=" + strategy});
      CHECK(result.replicas == workers);
      CHECK(result.step == plain.step);
      CHECK(result.records == plain.records);
      CHECK(result.loss == Approx(plain.loss).epsilon(1e-4));
      CHECK(result.metrics.at("loss") == Approx(plain.metrics.at("loss")).epsilon(1e-4));
      CHECK(distance(weights(name), weights("plain")) < 1e-4);
    }
  }
}

TEST_CASE_METHOD(ClusterJob,
                 "cluster job: it resumes on other tasks, and ends on the same digest") {
  CHECK(run("one", {{"ps", 1}, {"worker", 1}}).digest == run("plain", {}).digest);
  const TrainResult whole = run("whole", {}, {"cluster.replicas=3"});
  CHECK(whole.metrics.at("accuracy") > 0.85);

  TrainPlan plan;
  const TrainResult first = run("parts", {{"ps", 3}, {"worker", 3}}, {},
                                {.steps = 21, .on_start = [&](const TrainPlan& p) { plan = p; }});
  CHECK_THAT(plan.distribution, Contains("3 replicas on 3 workers") && Contains("3 parameter"));
  CHECK(first.traffic.messages > 21 * 3);
  CHECK(first.median_step_seconds > 0);
  run("parts", two_and_two, {}, {.steps = 30});
  run("parts", {}, {}, {.steps = 37});
  const TrainResult last = run("parts", {{"worker", 2}}, {allreduce});
  CHECK(last.resumed_from == 37);
  CHECK(last.replicas == 3);
  CHECK(last.records == whole.records);
  CHECK(last.digest == whole.digest);
  CHECK(last.metrics == whole.metrics);

  std::filesystem::remove_all(scratch / "parts/tasks");
  CHECK(digest(weights("parts")) == whole.digest);
}

TEST_CASE_METHOD(ClusterJob, "cluster job: every way of sharing learns, with the exact records") {
  const Overrides overrides =
      GENERATE(Overrides{"cluster.strategy=async"},
               Overrides{"cluster.strategy=async", "cluster.staleness=1", "cluster.shard=range"},
               Overrides{"cluster.backup_workers=1", "cluster.compress=true"},
               Overrides{"cluster.backup_workers=1", "cluster.sleep={worker=0,seconds=3600}"},
               Overrides{"cluster.steps_in_flight=2"},
               Overrides{allreduce, "cluster.compress=true"}, Overrides{"cluster.shard=auto"});
  CAPTURE(overrides);
  const TaskCounts tasks{{"ps", 2}, {"worker", 3}};
  std::stop_source stop;
  const auto interrupt = [&](const TrainProgress& progress) {
    if (progress.step == 19) stop.request_stop();
  };
  const TrainResult stopped =
      run("run", tasks, overrides, {.stop = stop.get_token(), .on_step = interrupt});
  CHECK(stopped.ending == TrainResult::Ending::interrupted);

  std::vector<int64_t> epoch_ends;
  int64_t last_step = stopped.step;
  const auto note = [&](const TrainProgress& progress) {
    CHECK(progress.step == ++last_step);
    if (progress.ends_epoch) epoch_ends.push_back(progress.records);
  };
  const TrainResult result = run("run", tasks, overrides, {.epochs = 6, .on_step = note});
  CHECK(result.records == 3000);
  REQUIRE(epoch_ends.size() >= 4);
  CHECK(std::vector(epoch_ends.end() - 4, epoch_ends.end()) ==
        std::vector<int64_t>{1500, 2000, 2500, 3000});
  CHECK(result.metrics.at("accuracy") > 0.7);
  CHECK(run("run", {}, {}, {.epochs = 7}).records == 3500);
}

TEST_CASE_METHOD(ClusterJob, "cluster job: it stops early, and tests its best checkpoint") {
  const Overrides early{"validation.patience=2",     "validation.min_delta=100",
                        "validation.every_steps=5",  "validation.test_best=true",
                        "checkpoints.every_steps=4", "cluster.replicas=2"};
  const TrainResult alone = run("alone", {}, early);
  const TrainResult spread = run("spread", two_and_two, early);
  CHECK(spread.ending == TrainResult::Ending::stopped_early);
  CHECK(spread.step == 15);
  CHECK(spread.tested_step == alone.tested_step);
  CHECK(spread.metrics == alone.metrics);
  std::filesystem::remove_all(scratch / "spread/tasks");
  CHECK(digest(weights("spread")) == alone.digest);
  CHECK(read_checkpoint(scratch / "spread", {.best = true}).step == alone.tested_step);
}

TEST_CASE_METHOD(ClusterJob, "cluster job: an evaluator scores each checkpoint") {
  const std::string strategy = GENERATE("cluster.strategy=allreduce", "cluster.strategy=sync");
  std::map<int64_t, Metrics> scores;
  const auto note = [&](int64_t step, const Metrics& metrics) { scores[step] = metrics; };
  const TrainResult result = run("run", {{"ps", 1}, {"worker", 2}, {"evaluator", 1}}, {strategy},
                                 {.steps = 40, .on_evaluation = note});
  REQUIRE(scores.size() == 3);
  CHECK(scores.at(40) == result.metrics);
  CHECK(scores.at(16) == run("alone", {}, {"cluster.replicas=2"}, {.steps = 16}).metrics);
}

TEST_CASE_METHOD(ClusterJob, "cluster job: weights that have diverged are not saved") {
  edit("[optimizer]\nlearning_rate = 0.02", "[optimizer]\ntype = 'sgd'\nlearning_rate = 1e300");
  CHECK_THROWS_WITH(run("run", two_and_two, {}, {.steps = 1}), Contains("holds a NaN"));
}

TEST_CASE_METHOD(ClusterJob, "cluster job: a worker with other data fails the job") {
  const auto change = [&](const TrainPlan&) {
    std::string labels = contents_of(scratch / "train-labels");
    labels.back() ^= 1;
    put_file(scratch / "train-labels", labels);
  };
  CHECK_THROWS_WITH(run("run", two_and_two, {}, {.on_start = change}),
                    Contains("not the same here as on the chief") && Contains("worker"));
}

TEST_CASE_METHOD(ClusterJob, "cluster job: mirrors take a warm start") {
  run("first", {}, {}, {.steps = 5});
  const std::string warm = "warm_start.dir=" + (scratch / "first").string();
  std::string warnings;
  const auto note = [&](const std::string& warning) { warnings += warning; };
  CHECK(
      run("second", {{"worker", 2}}, {warm, allreduce}, {.steps = 3, .on_warning = note}).digest ==
      run("alone", {}, {warm, "cluster.replicas=2"}, {.steps = 3}).digest);
  CHECK(warnings == "");
}

TEST_CASE_METHOD(ClusterJob, "cluster job: an imported model trains, and its updates run once") {
  use_model("classifier.pb", R"(input = "images"
output = "logits"
init = ["init"]
updates = ["count_batch"]
feeds = [{ tensor = "rate", training = 0.1, evaluation = 0 }]
)");
  const std::string expected = run("alone", {}, {"cluster.replicas=2"}, {.steps = 20}).digest;
  CHECK(run("sync", two_and_two, {}, {.steps = 20}).digest == expected);
  CHECK(run("allreduce", {{"worker", 2}, {"evaluator", 1}}, {allreduce}, {.steps = 20}).digest ==
        expected);
  run("async", two_and_two, {"cluster.strategy=async"}, {.steps = 20});
  run("backup", two_and_two, {"cluster.backup_workers=1"}, {.steps = 20});
  for (const char* name : {"sync", "async", "backup"})
    CHECK(weights(name).at("batches").item<int32_t>() == 20);
}

TEST_CASE("cluster job: a text model with a loop trains to the same digest") {
  const Scratch scratch;
  std::string text;
  for (int i = 0; i < 42; ++i) text += "aaab";
  put_file(scratch / "text", text);
  const std::string partitions = GENERATE("1", "3");
  int runs = 0;
  const auto run = [&](const TaskCounts& tasks, const std::string& strategy) {
    const TrainOptions options{
        .folder = scratch / std::to_string(++runs),
        .steps = 8,
        .overrides = {"data.text.path='" + (scratch / "text").string() + "'", "data.text.length=8",
                      "layers.1.units=8", "validation.holdout=2", "training.batch_size=4",
                      "cluster.replicas=3", "cluster.strategy=" + strategy,
                      "layers.0.partitions=" + partitions}};
    return on_tasks(tasks, options,
                    [](const TrainOptions& all) {
                      return train(source_folder / "apps/examples/text_lstm.toml", all);
                    })
        .digest;
  };
  const std::string expected = run({}, "sync");
  CHECK(run(two_and_two, "sync") == expected);
  CHECK(run({{"worker", 3}}, "allreduce") == expected);
  CHECK(read_checkpoint(scratch / "2").variables.contains("embedding/table/part_2") ==
        (partitions == "3"));
}

TEST_CASE_METHOD(SmallTable, "cluster job: a table in uneven files trains with no job file") {
  job.data.push_back(scratch / "more.csv");
  put_file(job.data[1], std::string{header} + rows(77, 3));
  const Overrides overrides =
      GENERATE(Overrides{"data.table.embedding_partitions=2"}, Overrides{"data.stream=true"},
               Overrides{"data.stream=true", "cluster.shard=file"});
  CAPTURE(overrides);
  const auto train_in = [&](const std::string& name, const TaskCounts& tasks) {
    TrainOptions options{.folder = scratch / name, .epochs = 2, .overrides = overrides};
    options.overrides.emplace_back("cluster.replicas=2");
    return on_tasks(tasks, options, [&](const TrainOptions& all) { return run(all); });
  };
  const TrainResult spread = train_in("run", two_and_two);
  CHECK(spread.replicas == 2);
  CHECK(spread.records == 2 * (677 - 67));
  CHECK(spread.digest == train_in("alone", {}).digest);
  CHECK(split_csv(predict(std::string{header} + rows(3, 4))).size() == 4);
}

TEST_CASE_METHOD(ClusterJob,
                 "job replicas: a worker needs the same training files, and no others") {
  const JobFile job = JobFile::load(file, {});
  Attrs attrs = job_recipe(job, JobData::load(job), {.replicas = 3});
  attrs.set("replica", int64_t{2});
  const InputRecipe make = find_input_recipe("job");
  std::filesystem::remove(scratch / "test-labels");
  {
    const Dataset third = make(attrs, {});
    CHECK(third.iterator().next().value()[0].shape() == Shape{10, 8, 8});
    // While one replica reads the data, another does not load it again.
    flip_byte(scratch / "train-labels", 20);
    attrs.set("replica", int64_t{0});
    CHECK(make(attrs, {}).iterator().next().value()[0].shape() == Shape{11, 8, 8});
  }
  CHECK_THROWS_WITH(make(attrs, {}), Contains("not the same here as on the chief"));
  CHECK(error_of([] { find_input_recipe("other"); }).code() == ErrorCode::not_found);
}

TEST_CASE("job replicas: a worker finds relative paths from the chief's working folder") {
  const Settings root =
      Settings::parse(Settings::Source{"jobs/a.toml", "in_file = 'x'", {"glob=z*"}, "/chief"});
  CHECK(root.path("in_file") == "/chief/jobs/x");
  CHECK(root.paths("glob").at(0) == "/chief/z*");
}

TEST_CASE_METHOD(ClusterJob, "job replicas: wrong settings are named, and so is a wrong resume") {
  for (const auto& [setting, message] : std::map<std::string, std::string>{
           {"cluster.strategy=ring", "cluster.strategy cannot be"},
           {"cluster.replicas=0", "cluster.replicas must be at least 1"},
           {"cluster.replicas=9999999999", "at most 4096"},
           {"cluster.workers=2", "cluster.workers is not a setting"},
           {"cluster.staleness=2", "use the strategy async"},
           {"cluster.shard=some", "not a sharding policy"},
           {"cluster.sleep={seconds=-1}", "cluster.sleep.seconds"}})
    CHECK_THROWS_WITH(run("wrong", {}, {setting}), Contains(message));

  run("run", {}, {"cluster.replicas=2"}, {.steps = 3});
  for (const std::string setting : {"cluster.replicas=1", "cluster.replicas=3",
                                    "cluster.strategy=async", "cluster.shard=range"})
    CHECK_THROWS_WITH(run("run", {}, {setting}), Contains("was made with 2 replicas, but"));
  CHECK(run("run", {}, {"training.batch_size=50"}, {.epochs = 1}).records == 500);
}

}  // namespace
}  // namespace actorflow::test
