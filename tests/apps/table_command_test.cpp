#include <csignal>

#include <actorflow/data_files.hpp>

#include "tests/apps/process.hpp"
#include "tests/support/small_table.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;

const fs::path shared = source_folder.parent_path() / "shared";

/// The exit status of a shell's command line.
int shell(const std::string& line) { return WEXITSTATUS(std::system(line.c_str())); }

TEST_CASE_METHOD(SmallTable, "train --data says what it inferred, and predict reads its folder",
                 "[tabular]") {
  const std::string in_scratch = "cd '" + (scratch / "").string() + "' && '" ACTORFLOW_COMMAND "' ";
  REQUIRE(
      shell(
          in_scratch +
          "train --data 'tr*.csv' --test test.csv --label buys --ignore spend --steps 40 2> log") ==
      0);
  CHECK_THAT(contents_of(scratch / "log"), Contains("600 rows of CSV") && Contains("left out") &&
                                               Contains("categorical") &&
                                               Contains("\"yes\" as the positive class") &&
                                               Contains("auc") && Contains("input: "));
  folder = scratch / "runs/tr-buys";
  const nlohmann::json resumed =
      run_command({"train", folder / "job.toml", "--steps", "50", "--json"}).json();
  CHECK(resumed["resumed_from"] == 40);
  CHECK(resumed["metrics"]["auc"] > 0.5);
  CHECK(resumed["input"]["bytes_read"] > fs::file_size(job.data[0]) * 9 / 10);

  const Exit predicted =
      run_command({"predict", folder, "--data", job.test[0], "--data", job.data[0]});
  CHECK(predicted.status == 0);
  CHECK(predicted.log.empty());
  CHECK(split_csv(predicted.out).size() == 801);

  put_file(scratch / "long.csv", std::string{header} + rows(20'000, 3));
  const std::string predicting = "predict runs/tr-buys --data long.csv 2> log";
  CHECK(shell("(" + in_scratch + predicting + "; echo $? > status) | head -1 > /dev/null") == 0);
  CHECK(contents_of(scratch / "status") + contents_of(scratch / "log") == "0\n");
  CHECK(shell(in_scratch + predicting + " > /dev/full") == 1);
  CHECK_THAT(contents_of(scratch / "log"), Contains("error: cannot write to stdout"));
}

TEST_CASE_METHOD(SmallTable, "a table job can be predicted from while it runs, and killed",
                 "[tabular]") {
  const auto training = [&](const fs::path& dir, const std::string& steps) {
    return Words{"train", "--data",  job.data[0], "--label",   "buys", "--dir",
                 dir,     "--steps", steps,       "--threads", "1",    "--json"};
  };
  Process running{training(folder, "100000000")};
  REQUIRE(eventually([&] { return running.has_logged("epoch 20"); }));
  CHECK(split_csv(run_command({"predict", folder, "--data", job.test[0]}).out).size() == 201);
  running.signal(SIGKILL);
  running.wait();
  const std::string steps = std::to_string(read_checkpoint(folder).step + 10);
  CHECK(run_command(training(folder, steps)).json()["digest"] ==
        run_command(training(scratch / "undisturbed", steps)).json()["digest"]);
}

TEST_CASE_METHOD(SmallTable, "a folder's name is no part of a pattern", "[tabular]") {
  const fs::path odd = scratch / "d[x]{a,b}";
  fs::create_directory(odd);
  fs::copy(job.data[0], odd / "a1.csv");
  REQUIRE(shell("cd '" + odd.string() +
                "' && '" ACTORFLOW_COMMAND
                "' train --data 'a*.csv' --label buys --dir . --steps 1 2> log") == 0);
  CHECK(run_command({"train", odd / "job.toml", "--steps", "2"}).status == 0);
  std::string text = contents_of(odd / "job.toml");
  const size_t line = text.find("\ntrain = ") + 1;
  put_file(odd / "job.toml", text.replace(line, text.find('\n', line) - line, "train = 'a*.csv'"));
  CHECK(run_command({"train", odd / "job.toml", "--steps", "3"}).status == 0);
}

TEST_CASE("wrong usage of train --data and predict gives status 2", "[tabular]") {
  for (const Words& words :
       std::vector<Words>{{"train", "--data", "a.csv"},
                          {"train", "job.toml", "--label", "y"},
                          {"train", "job.toml", "--skip-damaged"},
                          {"train", "job.toml", "--data", "a.csv", "--label", "y"},
                          {"train", "--data", "a.csv", "--label", "y", "--task", "guess"},
                          {"predict", "dir"},
                          {"predict", "--data", "a.csv"}})
    CHECK(run_command(words).status == 2);
}

TEST_CASE("the census table trains as it is, and its test file's full stops are named",
          "[tabular]") {
  if (!fs::exists(shared / "tables")) {
    WARN("test skipped: ../shared/tables is not there");
    return;
  }
  const Scratch scratch;
  const auto train_with = [&](const fs::path& test) {
    return run_command({"train", "--data", shared / "tables/adult.data.gz", "--test", test,
                        "--label", "15", "--dir", scratch / "run", "--json"});
  };
  const Exit refused = train_with(shared / "tables/adult.test.gz");
  CHECK(refused.status == 1);
  CHECK_THAT(refused.log,
             Contains("adult.test.gz, line 2") && Contains("\"<=50K.\"") && Contains("full stop"));

  std::string text;
  DatasetIterator lines = read_lines(shared / "tables/adult.test.gz").iterator();
  while (const std::optional<Tensors> line = lines.next()) {
    text += line->front().item<std::string>();
    if (text.ends_with('.')) text.pop_back();
    text += '\n';
  }
  put_file(scratch / "adult.test", text);
  CHECK(train_with(scratch / "adult.test").json()["metrics"]["auc"] > 0.912);
}

TEST_CASE_METHOD(SmallTable, "published tf.Example records train", "[tabular]") {
  if (!fs::exists(shared / "records")) {
    WARN("test skipped: ../shared/records is not there");
    return;
  }
  job.ignore = {};
  job.data = job.test = {shared / "records/penguin_eval.tfrecord.gz"};
  job.label = "species";
  CHECK(run().metrics.at("accuracy") > 0.95);
  job.data = job.test = {shared / "records/taxi_eval.tfrecord.gz"};
  job.label = "fare";
  CHECK(run({.folder = scratch / "taxi", .steps = 100}).metrics.contains("rmse"));
  CHECK(column("company").missing == 131);
  CHECK(column("pickup_census_tract").role == ColumnRole::ignore);
  job.data = job.test = {shared / "records/detext_multitask.tfrecord"};
  job.label = "label";
  CHECK_THROWS_WITH(run(), Contains("not a list of 10"));
  job.label = "task_id";
  run({.folder = scratch / "lists", .steps = 1});
  CHECK(column("wide_ftrs").width == 100);
}

}  // namespace
}  // namespace actorflow::test
