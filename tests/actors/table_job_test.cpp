#include <fmt/format.h>

#include "tests/support/small_table.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

void replace_in(const fs::path& file, const std::string& from, const std::string& to) {
  std::string text = contents_of(file);
  put_file(file, text.replace(text.find(from), from.size(), to));
}

TEST_CASE_METHOD(SmallTable, "a table trains, resumes, and gives a job file that trains the same",
                 "[tabular]") {
  const std::string stream = GENERATE("false", "true");
  TrainOptions options{
      .folder = scratch / "whole",
      .steps = 400,
      .seed = 7,
      .overrides = {"data.stream=" + stream, "layers.0.units=32", "optimizer.learning_rate=0.01"}};
  options.on_start = [](const TrainPlan& plan) { CHECK(plan.threads == 1); };
  const TrainResult whole = run(options);
  CHECK(whole.metrics.at("auc") > 0.99);
  CHECK(whole.metrics.at("accuracy") > 0.93);
  CHECK(whole.metrics.at("log_loss") < 0.2);

  const fs::path saved = scratch / "whole/job.toml";
  CHECK(train(saved, {.folder = scratch / "again"}).digest == whole.digest);
  CHECK(train(saved).resumed_from == 400);

  options.folder = folder;
  for (const int64_t steps : {0, 17, 123}) {
    options.steps = steps;
    run(options);
    options.seed.reset();
  }
  options.steps = 400;
  const TrainResult resumed = run(options);
  CHECK(resumed.resumed_from == 123);
  CHECK(resumed.digest == whole.digest);
  CHECK(resumed.metrics == whole.metrics);
  CHECK(warnings.empty());
  CHECK(contents_of(folder / "job.toml") == contents_of(saved));
}

TEST_CASE_METHOD(SmallTable, "a job file that was edited is used or refused, and never replaced",
                 "[tabular]") {
  const fs::path file = folder / "job.toml";
  run({.steps = 2});
  const std::string inferred_text = contents_of(file);
  job.ignore.emplace_back("age");
  CHECK_THROWS_WITH(run({.steps = 3}), Contains("another model"));
  CHECK(contents_of(file) == inferred_text);

  replace_in(file, "batch_size = 32", "batch_size = 5");
  const std::string edited = contents_of(file);
  CHECK_THROWS_WITH(run({.steps = 3}), Contains("job.toml holds your own settings"));
  job.ignore.pop_back();
  CHECK(run({.steps = 3}).records == 2 * 32 + 5);
  CHECK(contents_of(file) == edited);
}

TEST_CASE_METHOD(SmallTable, "a wrong table setting is named", "[tabular]") {
  for (const auto& [setting, message] : std::map<std::string, std::string>{
           {"data.table.task=regression", "positive goes only with"},
           {"data.table.positive=maybe", "has only \"no\", \"yes\""},
           {"data.table.columns.1.type=label", "exactly one"},
           {"data.table.columns.1.name=height", "no column \"height\""},
           {"data.table.columns.2.type=numeric", "line 2"},
           {"data.table.test=absent*.csv", "absent*.csv"},
           {"data.scale=2", "beside data.table"},
           {"layers.4.units=2", "must give [1], not [2]"},
           {"loss.type=mean_squared_error", "does not suit the task"},
           {"validation.metric=rmse", "auc"},
           {"checkpoints.dir=elsewhere", "use --dir"}})
    CHECK_THROWS_WITH(run({.overrides = {setting}}), Contains(message));
  CHECK_FALSE(fs::exists(folder));
}

TEST_CASE_METHOD(SmallTable, "regression reports its errors in the label's own units",
                 "[tabular]") {
  job.label = "spend";
  job.ignore = {"buys"};
  const TrainResult result = run({.steps = 500});
  const auto test = split_csv(contents_of(job.test[0]));
  const auto predicted = split_csv(predict(contents_of(job.test[0])));
  REQUIRE(predicted[0] == std::vector<std::string>{"prediction"});
  double squares = 0;
  for (size_t row = 1; row < test.size(); ++row)
    squares += std::pow(std::stod(predicted.at(row)[0]) - std::stod(test[row][6]), 2);
  CHECK(result.metrics.at("rmse") == Approx(std::sqrt(squares / 200)).epsilon(1e-3));
  CHECK(result.metrics.at("rmse") < 1000);
  CHECK(result.metrics.at("mae") < result.metrics.at("rmse"));
}

TEST_CASE_METHOD(SmallTable, "a tiny table of three classes is learned whole", "[tabular]") {
  put_file(job.data[0],
           "shape,size,kind\nround,1,a\nround,9,b\nflat,1,c\nflat,9,c\nround,2,a\nround,8,b\n");
  job = {job.data, job.data, "kind"};
  const TrainResult result = run();
  CHECK(result.metrics.at("accuracy") == 1);
  CHECK(result.records == 6 * result.step);
  CHECK_FALSE(result.metrics.contains("auc"));
}

TEST_CASE_METHOD(SmallTable, "the test file is checked before the first step", "[tabular]") {
  const std::string clean = contents_of(job.test[0]);
  put_file(job.test[0], clean + "201,30,red,1,NO,,1,yes.\n");
  CHECK_THROWS_WITH(run(), Contains("test.csv, line 202") && Contains("\"yes.\"") &&
                               Contains("\"no\", \"yes\"") && Contains("full stop"));
  put_file(job.test[0], "age,balance,buys\n1,2,yes\n");
  CHECK_THROWS_WITH(run(), Contains("test.csv") && Contains("no column \"colour\""));
  CHECK_FALSE(fs::exists(folder));

  put_file(job.test[0], clean + "201,30,pink,1,NO,,1,yes\n202,30,red.,1,NO,,1,no\n");
  CHECK(run({.steps = 0}).unseen == std::map<std::string, int64_t>{{"colour", 2}});
  CHECK_THAT(warnings, Contains("2 values") && Contains("\"red.\"") && Contains("known \"red\""));
}

TEST_CASE_METHOD(SmallTable,
                 "rows with no label, and damaged ones if asked, are left out and counted",
                 "[tabular]") {
  put_file(job.data[0],
           contents_of(job.data[0]) + "601,30,red,1,NO,,1,\n602,30\n603,30,red,1,NO,,1,?\n");
  CHECK_THROWS_WITH(run(), Contains("line 603"));
  job.reading.read.skip_damaged = true;
  const TrainResult result =
      run({.epochs = 1,
           .overrides = {GENERATE("data.stream=false", "data.stream=true"), "validation={}"}});
  CHECK(result.records == 600);
  CHECK(result.input.skipped >= 1);
  CHECK_THAT(warnings, Contains("is missing: 2") && Contains("damaged rows skipped: 1"));
}

TEST_CASE_METHOD(SmallTable, "a resumed run and a warm start keep the stored transforms",
                 "[tabular]") {
  const Metrics first = run({.steps = 20}).metrics;
  replace_in(job.data[0], ",red,", ",pink,");
  replace_in(job.data[0], ",1.5e3,", ",7e15,");
  CHECK(run({.steps = 20}).metrics == first);
  CHECK_THAT(warnings, Contains("data has changed"));
  CHECK(run({.folder = scratch / "warm",
             .steps = 0,
             .overrides = {"warm_start.dir=" + folder.string()}})
            .metrics == first);
}

TEST_CASE_METHOD(SmallTable, "files of one class each are mixed while they are streamed",
                 "[tabular]") {
  for (int part = 0; part < 40; ++part) {
    std::string text = "x,y\n";
    for (int row = 0; row < 50; ++row)
      text += fmt::format("{},{}\n", part / 20 * 50 + row, part / 20);
    put_file(scratch / fmt::format("part-{:02}.csv", part), text);
  }
  job = {{scratch / "part-*.csv"}, {scratch / "part-*.csv"}, "y"};
  const TrainResult result =
      run({.epochs = 1, .overrides = {"data.stream=true", "data.shuffle_buffer=400"}});
  CHECK(result.metrics.at("accuracy") > 0.95);
}

TEST_CASE_METHOD(SmallTable, "lists of one width are features, and others are left out",
                 "[tabular]") {
  std::string text;
  for (int row = 0; row < 100; ++row) {
    text += fmt::format(R"({{"pair": [{}, {}], "tags": ["t{}", "u"], "some": [1{}], "y": {}}})"
                        "\n",
                        row % 7, row % 5, row % 3, row % 2 == 0 ? ", 2" : "", row % 5 > 2);
  }
  put_file(job.data[0], text);
  job.test = job.data;
  job.label = "y";
  job.ignore = {};
  CHECK(run().metrics.at("accuracy") == 1);
  CHECK(column("pair").width == 2);
  CHECK(column("tags").role == ColumnRole::categorical);
  CHECK_THAT(column("some").detail, Contains("1 to 2 values"));
  CHECK(split_csv(predict(text)).at(4)[0] == "true");
}

}  // namespace
}  // namespace actorflow::test
