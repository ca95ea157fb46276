#include <fmt/format.h>

#include <thread>

#include "storage/example_log.hpp"
#include "tests/support/small_table.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {
namespace {

using Counts = std::vector<int64_t>;

/// A model that counts how often it has been trained on each id.
struct Counting {
  explicit Counting(const std::vector<std::string>& overrides = {}) {
    start_job(source_folder / "tests/service/counting.toml",
              {.folder = folder, .overrides = overrides});
  }

  static Instances examples(int first, int count, double target = 1e6) {
    Instances instances;
    for (int id = first; id < first + count; ++id)
      instances.push_back({{"id", id}, {"target", target}});
    return instances;
  }
  static Counts counts(const Model& model, int first, int count) {
    model.wait_until_learned();
    Counts rounded;
    for (const double value : model.predict(examples(first, count)).values.to_vector<double>())
      rounded.push_back(std::llround(value));
    return rounded;
  }

  Scratch scratch;
  std::filesystem::path folder = scratch / "run";
};

TEST_CASE("a model learns each example once, whatever is retried") {
  const Counting job;
  {
    const Model model = Model::load(job.folder);
    CHECK_FALSE(model.learn(Counting::examples(0, 200), "a").repeated);
    CHECK(model.learn(Counting::examples(0, 200), "a").repeated);
    CHECK(error_of([&] { model.learn(Counting::examples(0, 1), "a"); }).code() ==
          ErrorCode::already_exists);
    CHECK(model.learn(Counting::examples(199, 2)).count == 2);
    CHECK_THROWS_WITH(Model::load(job.folder).learn(Counting::examples(0, 1)), Contains("in use"));
  }
  const Model model = Model::load(job.folder);
  CHECK(model.stats().trained == 202);
  CHECK(model.learn(Counting::examples(0, 200), "a").repeated);
  CHECK(Counting::counts(model, 198, 4) == Counts{1, 2, 1, 0});
  model.close();
  CHECK(error_of([&] { model.learn({}); }).code() == ErrorCode::cancelled);
}

TEST_CASE("an example that would overflow is rejected alone") {
  const Counting job{{"loss.type=\"mean_squared_error\"", "optimizer.learning_rate=32"}};
  std::atomic<int> warnings = 0;
  const Model model = Model::load(job.folder, {.on_warning = [&](const auto&) { ++warnings; }});
  Instances examples = Counting::examples(0, 40, 3);
  examples[17]["target"] = 1e30;
  model.learn(examples);
  CHECK(Counting::counts(model, 16, 3) == Counts{3, 0, 3});
  const LearningStats stats = model.stats();
  CHECK(std::tie(stats.accepted, stats.trained, stats.rejected) == std::tuple{40, 39, 1});
  CHECK(stats.quality.at("rmse") == Approx(3));  // From before each was learned.
  CHECK(warnings == 1);
}

TEST_CASE("a rollback replays or skips what came after, for good") {
  const LaterExamples later = GENERATE(LaterExamples::replay, LaterExamples::skip);
  const Counts expected{1, later == LaterExamples::replay ? 1 : 0, 1};
  const Counting job;
  {
    const Model model = Model::load(job.folder);
    model.learn(Counting::examples(0, 1));
    model.wait_until_learned();
    model.save();
    const int64_t step = model.stats().checkpoint_step;
    model.learn(Counting::examples(1, 1));
    CHECK(Counting::counts(model, 1, 1) == Counts{1});
    CHECK(error_of([&] { model.roll_back(99, later); }).code() == ErrorCode::not_found);
    model.roll_back(step, later);
    model.learn(Counting::examples(2, 1));
    CHECK(Counting::counts(model, 0, 3) == expected);
    CHECK(model.stats().skipped == 1 - expected[1]);
  }
  CHECK(Counting::counts(Model::load(job.folder), 0, 3) == expected);
}

TEST_CASE("the log goes back to the oldest checkpoint, which stands in for damaged ones") {
  const Counting job;
  {
    const Model model = Model::load(job.folder, {.learning = {.keep_checkpoints = 3}});
    for (int id = 0; id < 6; ++id) {
      model.learn(Counting::examples(id, 1));
      model.wait_until_learned();
      model.save();
    }
  }
  CHECK(ExampleLog{job.folder / "examples"}.begin() == 4);
  const auto files = table_files(job.folder);
  for (const auto& file : {files.at(1), files.at(2)}) std::filesystem::resize_file(file, 100);
  CHECK(Counting::counts(Model::load(job.folder), 0, 6) == Counts(6, 1));
}

TEST_CASE("a folder that has lost its log goes on from its checkpoint") {
  const Counting job;
  Model::load(job.folder).learn(Counting::examples(0, 2));
  std::filesystem::remove_all(job.folder / "examples");
  const Model model = Model::load(job.folder);
  model.learn(Counting::examples(1, 2));
  CHECK(Counting::counts(model, 0, 3) == Counts{1, 2, 1});
}

TEST_CASE("a swap fails no call, and lasts") {
  const Counting job;
  const Counting other{{"optimizer.learning_rate=128", "data.table.keys.parts=2"}};
  {
    const Model model = Model::load(job.folder);
    std::atomic<int> failures = 0;
    std::atomic<int> learned = 0;
    {
      const auto repeat = [&](const std::function<void()>& call) {
        return std::jthread{[&failures, call](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            try {
              call();
            } catch (const Error&) {
              ++failures;
            }
          }
        }};
      };
      const std::jthread predicting = repeat([&] { model.predict(Counting::examples(0, 3)); });
      const std::jthread learning =
          repeat([&] { learned += static_cast<int>(model.learn(Counting::examples(9, 1)).count); });
      for (int swap = 0; swap < 3; ++swap) model.swap_in(other.folder);
      CHECK_THROWS(model.swap_in(job.scratch / "nothing"));
    }
    model.wait_until_learned();
    CHECK(failures == 0);
    CHECK(model.stats().trained == learned);
  }
  const Model model = Model::load(job.folder);
  model.learn(Counting::examples(0, 1));
  CHECK(Counting::counts(model, 0, 1) == Counts{2});
}

TEST_CASE("a retry is known after a swap to a model that would refuse it") {
  const Counting job;
  const Counting other{{"data.table.columns.0.name=\"user\""}};
  const Model model = Model::load(job.folder);
  model.learn(Counting::examples(0, 1), "key");
  model.swap_in(other.folder);
  CHECK(model.learn(Counting::examples(0, 1), "key").repeated);
  CHECK_THROWS_WITH(model.learn(Counting::examples(0, 1), "new"), Contains("unknown"));
}

TEST_CASE("callbacks may go on learning through a rollback, and a paused model closes") {
  const Counting job;
  const Model model = Model::load(job.folder, {.learning = {.keep_checkpoints = 100}});
  std::atomic<int> left = 400;
  std::atomic<int> chains = 4;
  LearnCallback next = [&](const Result<LearnReceipt>& /*receipt*/) {
    --left < 0 ? void(--chains) : model.learn_async(Counting::examples(0, 1), "", next);
  };
  for (int chain = 0; chain < 4; ++chain) next(LearnReceipt{});
  model.roll_back(0, LaterExamples::replay);
  REQUIRE(eventually([&] { return chains == 0; }));
  CHECK(Counting::counts(model, 0, 1) == Counts{400});
  model.pause();
  model.learn(Counting::examples(0, 1));
  model.close();
  CHECK(Model::load(job.folder).stats().trained == 401);
}

TEST_CASE("a trained table learns raw instances, from its best checkpoint") {
  SmallTable table;
  table.run();
  const Instance customer{{"age", 60}, {"colour", "green"}};
  const Model frozen = Model::load(table.folder);
  const Predictions before = frozen.predict({customer});
  CHECK(before.class_name(0) == "yes");
  CHECK(frozen.predict({{{"age", "60"}, {"colour", " green"}, {"balance", {}}, {"id", 7}}})
            .probabilities == before.probabilities);
  CHECK(Model::load(table.folder, {.learning = {.at_once = true}})
            .predict({customer})
            .probabilities == before.probabilities);
  CHECK_NOTHROW(table.run());  // To serve it has changed nothing.

  const Model model = Model::load(table.folder);
  const auto refuses = [&](const Instance& instance, const std::string& cause) {
    Instance good = customer;
    good["buys"] = "no";
    CHECK_THROWS_WITH(model.learn({good, instance}), Contains("instance 1") && Contains(cause));
  };
  refuses(customer, "\"buys\": it is missing");
  refuses({{"age", 60}, {"colour", "red"}, {"buys", "maybe"}}, "\"maybe\" is not a label");
  refuses({{"age", "old"}, {"colour", "red"}, {"buys", "no"}}, "\"old\" is not a number");
  refuses({{"age", Tensor::of<double>({1, 2})}, {"colour", "red"}, {"buys", "no"}}, "shape");
  refuses({{"agee", 60}, {"colour", "red"}, {"buys", "no"}}, "\"agee\" is unknown");
  refuses({{"colour", "red"}, {"buys", "no"}}, "\"age\": it is missing");
  CHECK(model.stats().accepted == 0);

  model.learn(Instances(3000, {{"age", 60}, {"colour", "green"}, {"buys", "no"}}));
  model.wait_until_learned();
  CHECK(model.predict({customer}).class_name(0) == "no");
  CHECK(frozen.predict({customer}).class_name(0) == "yes");
  model.close();
  CHECK(Model::load(table.folder).predict({customer}).class_name(0) == "no");
  CHECK_THROWS_WITH(table.run(), Contains("learned from a stream"));
}

TEST_CASE("a model on a cluster keeps its table on the servers, and outlives one") {
  const Counting job{{"data.table.keys.parts=2"}};
  TestCluster cluster{{{"ps", 2}, {"worker", 1}}};
  {
    const Cluster front = GENERATE(true, false) ? cluster.chief() : cluster.client();
    const Model model = Model::load(job.folder, {.cluster = front});
    model.learn(Counting::examples(0, 100));
    model.wait_until_learned();
    model.save();
    for (const char* part : {"tasks/ps-0", "tasks/ps-1"})
      CHECK(std::filesystem::exists(job.folder / part));
    const int64_t step = model.step();
    model.learn(Counting::examples(100, 100));
    cluster.end("ps:1");
    model.learn(Counting::examples(200, 100));
    cluster.start("ps:1");
    REQUIRE(eventually([&] { return model.stats().trained == 300; }));
    CHECK(Counting::counts(model, 0, 300) == Counts(300, 1));
    model.roll_back(step, LaterExamples::replay);
    CHECK(Counting::counts(model, 0, 300) == Counts(300, 1));
  }
  CHECK(Counting::counts(Model::load(job.folder), 0, 300) == Counts(300, 1));
}

TEST_CASE("a job with keys trains on files under each strategy, and then learns more") {
  const Scratch scratch;
  std::string rows = "id,target\n";
  for (int id = 0; id < 256; ++id) rows += fmt::format("{},{}\n", id % 16, id % 2 * 100);
  put_file(scratch / "train.csv", rows);
  const std::string strategy = GENERATE("", "sync", "allreduce", "async");
  TestCluster cluster{{{"ps", strategy == "allreduce" ? 0 : 2}, {"worker", 2}}};
  TrainOptions options{.folder = scratch / "run", .epochs = 20};
  options.overrides = {"data.table.train=" + (scratch / "train.csv").string(),
                       "data.table.keys.parts=2", "optimizer.type=\"adagrad\"",
                       "optimizer.learning_rate=0.2"};
  if (!strategy.empty()) {
    options.cluster = cluster.chief();
    options.overrides.push_back("cluster.strategy=\"" + strategy + "\"");
  }
  train(source_folder / "tests/service/counting.toml", options);
  const Model model = Model::load(options.folder);
  const auto predicted = [&](int id) {
    return model.predict({{{"id", id}}}).values.item<double>();
  };
  CHECK(predicted(2) == Approx(0).margin(10));
  CHECK(predicted(3) == Approx(100).margin(10));
  model.learn(Instances(640, {{"id", 99}, {"target", 100}}));
  model.wait_until_learned();
  CHECK(predicted(99) > 75);
}

}  // namespace
}  // namespace actorflow::test
