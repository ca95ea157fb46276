#include <fmt/format.h>

#include <cmath>

#include "tests/support/small_job.hpp"
#include "tests/support/small_table.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using Fields = std::vector<std::string>;

TEST_CASE_METHOD(SmallTable,
                 "a model needs only its checkpoint, and has the weights that were tested",
                 "[tabular]") {
  const TrainResult result = run({.steps = 130});
  REQUIRE(result.tested_step < result.step);
  const std::string text = contents_of(job.test[0]);
  for (const fs::path& file : {job.data[0], job.test[0], folder / "job.toml"}) fs::remove(file);
  fs::rename(folder, scratch / "moved");
  folder = scratch / "moved";
  CHECK(Model::load(folder).step() == result.tested_step);
  CHECK(Model::load(folder, {.checkpoint = CheckpointChoice{}}).step() == result.step);

  const auto test = split_csv(text);
  const auto predicted = split_csv(predict(text));
  REQUIRE(predicted.size() == test.size());
  CHECK(predicted[0] == Fields{"prediction", "probability_no", "probability_yes"});
  double right = 0;
  double loss = 0;
  for (size_t row = 1; row < test.size(); ++row) {
    right += predicted[row][0] == test[row][7] ? 1 : 0;
    loss -= std::log(std::stod(predicted[row][test[row][7] == "yes" ? 2 : 1]));
  }
  CHECK(right / 200 == Approx(result.metrics.at("accuracy")));
  CHECK(loss / 200 == Approx(result.metrics.at("log_loss")));
}

TEST_CASE_METHOD(SmallTable, "columns are found by name or, with no header, by position",
                 "[tabular]") {
  run({.steps = 30});
  const std::string wanted =
      predict(std::string{header} + "1,30,red,5,NO,,1,yes\n2,60,blue,,NO,,1,no\n");
  CHECK(predict("BALANCE;Colour;age\n5,0;red;30\n;blue;60\n") == wanted);
  CHECK(predict("1,30,red,5,NO,,1,perhaps\n2,60,blue,,NO,,1,\n") == wanted);
  CHECK(predict("1,30,red,5,NO,,1\n2,60,blue,,NO,,1\n") == wanted);
  CHECK(predict("{\"age\": 30, \"colour\": \"red\", \"balance\": 5}\n{\"age\": 60, \"colour\": "
                "\"blue\"}\n") == wanted);
  CHECK(warnings.empty());
  predict("age,colour,balance\n,red,1\n,,\n,,2\n");
  CHECK_THAT(warnings, Contains("values in column \"age\"") && Contains("in column \"colour\"") &&
                           !Contains("balance"));
  CHECK(predict("age,colour,balance\n") == "prediction,probability_no,probability_yes\n");
  CHECK_THROWS_WITH(predict("age,balance\n1,2\n"), Contains("no column \"colour\""));
  CHECK_THROWS_WITH(predict("1,30,red,5\n2,60,blue,6\n"), Contains("by position"));

  const std::string damaged = "id,age,colour,balance\n7,30,red,5\n8,old,red,5\n9,60,blue,\n";
  CHECK_THROWS_WITH(predict(damaged), Contains("line 3"));
  const auto kept = split_csv(
      predict(damaged, {.reading = {.read = {.skip_damaged = true}}, .keep = {"id", "age"}}));
  CHECK_THAT(warnings, Contains("damaged rows skipped: 1"));
  REQUIRE(kept.size() == 3);
  const Fields last = split_csv(wanted)[2];
  CHECK(kept[2] == Fields{"9", "60", last[0], last[1], last[2]});
}

TEST_CASE_METHOD(SmallTable, "unseen categories are counted, and share a bucket that was trained",
                 "[tabular]") {
  std::string text = "town,y\n";
  for (int row = 0; row < 6000; ++row)
    text += fmt::format("t{},{}\n", row % 10, row % 10 < 8 ? 1 : 0);
  infer(text, "y");
  run();
  const Model model = Model::load(folder);
  CHECK(model.inputs() == Components{{"town", {DType::string, {}}}});
  const Predictions predictions =
      model.predict_columns({Tensor::of<std::string>({"t0", "t9", "new", "t0."})});
  const std::vector<double> chances = predictions.probabilities.to_vector<double>();
  CHECK(chances[1] > 0.98);
  CHECK(chances[3] < 0.02);
  CHECK(chances[5] == Approx(0.8).margin(0.12));
  CHECK(chances[7] == Approx(chances[5]));
  CHECK(predictions.unseen.columns.at("town").count == 2);
  CHECK(predictions.unseen.columns.at("town").resembles == "t0");

  CHECK(model.predict_columns({Tensor{DType::string, {0}}}).values.size() == 0);
  CHECK_THROWS_WITH(model.predict_columns({Tensor::of<double>({1})}),
                    Contains("\"town\" must be string"));
  CHECK_THROWS_WITH(model.predict_columns({}), Contains("takes 1 inputs"));
}

TEST_CASE_METHOD(SmallTable, "predicted text is no formula, and numbers stay numbers",
                 "[tabular]") {
  job.categorical = {"x"};
  infer("x,y\n1,=1+1\n2,-1\n3,@a\n1,=1+1\n2,-1\n3,@a\n", "y");
  run({.steps = 100});
  const std::string rows = "x,=id\n1,+cmd\n2,-2.5\n";
  const auto safe = split_csv(predict(rows, {.keep = {"=id"}}));
  CHECK(safe[0][0] == "'=id");
  CHECK(Fields{safe[1][0], safe[1][1], safe[2][0], safe[2][1]} ==
        Fields{"'+cmd", "'=1+1", "-2.5", "-1"});
  CHECK(split_csv(predict(rows, {.raw = true}))[1][0] == "=1+1");
}

TEST_CASE_METHOD(SmallJob, "the model of an array job predicts, be it layers or an imported graph",
                 "[tabular]") {
  if (GENERATE(false, true)) {
    const std::string text = contents_of(file);
    const size_t first = text.find("[[layers]]");
    edit(text.substr(first, text.find("[loss]") - first),
         fmt::format("[model]\nfile = '{}'\ninput = 'images'\noutput = 'logits'\ninit = ['init']\n"
                     "feeds = [{{ tensor = 'rate', training = 0.1, evaluation = 0 }}]\n",
                     (tensorflow_data / "classifier.pb").string()));
  }
  const TrainResult result = train(file, {.folder = folder, .steps = 20});
  const Model model = Model::load(folder);
  std::string text;
  const auto write = [&](std::string_view piece) { return !(text += piece).empty(); };
  CHECK(write_predictions(model, scratch / "test-images.gz", write).rows == 200);
  const auto rows = split_csv(text);
  CHECK(rows[0].back() == "probability_3");
  const Tensor labels = read_array(scratch / "test-labels");
  double right = 0;
  for (size_t row = 0; row < 200; ++row)
    right += std::stoi(rows.at(row + 1)[0]) == labels.values<uint8_t>()[row] ? 1 : 0;
  CHECK(right / 200 == Approx(result.metrics.at("accuracy")));
  CHECK_THROWS_WITH(model.read(scratch / "test-labels"),
                    Contains("test-labels") && Contains("[8, 8]"));
}

TEST_CASE_METHOD(SmallTable, "a checkpoint with no model, or with a newer one, is refused",
                 "[tabular]") {
  CHECK(error_of([&] { Model::load(folder); }).code() == ErrorCode::not_found);
  run({.steps = 0});
  const auto load_with = [&](const std::string& name, const Attrs& metadata) {
    Session{Graph{}, {.checkpoints = scratch / name}}.save({.metadata = metadata});
    Model::load(scratch / name);
  };
  CHECK_THROWS_WITH(load_with("bare", {}), Contains("no model"));
  for (const std::string part : {"model", "table"}) {
    Attrs metadata = read_checkpoint(folder).metadata;
    metadata.set(part + "/version", int64_t{2});
    CHECK_THROWS_WITH(load_with(part, metadata), Contains("version 2"));
  }
}

}  // namespace
}  // namespace actorflow::test
