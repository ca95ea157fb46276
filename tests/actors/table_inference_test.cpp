#include <fmt/format.h>

#include <random>

#include "actors/jobs/holdout.hpp"
#include "actors/jobs/table/number_scale.hpp"
#include "actors/jobs/table/table_scores.hpp"
#include "tests/support/small_table.hpp"

namespace actorflow::test {
namespace {

/// Columns "x" and "y", whose labels go round `labels`.
std::string labelled(const std::vector<std::string>& labels, size_t rows = 60) {
  std::string text = "x,y\n";
  for (size_t row = 0; row < rows; ++row)
    text += fmt::format("{},{}\n", row % 7, labels[row % labels.size()]);
  return text;
}

TEST_CASE_METHOD(SmallTable, "columns get their types, and useless ones are left out with a reason",
                 "[tabular]") {
  run({.steps = 0});
  CHECK(inferred.rows == 600);
  CHECK(column("age").role == ColumnRole::numeric);
  CHECK(column("colour").role == ColumnRole::categorical);
  CHECK(column("balance").missing == 60);
  CHECK_THAT(column("balance").detail, Contains("logarithmic"));
  for (const auto& [name, reason] : std::map<std::string, std::string>{{"id", "an id"},
                                                                       {"country", "never changes"},
                                                                       {"notes", "no values"},
                                                                       {"spend", "as asked"}}) {
    CHECK(column(name).role == ColumnRole::ignore);
    CHECK_THAT(column(name).detail, Contains(reason));
  }

  job.numeric = {"ID"};
  job.categorical = {"2"};
  job.label = "8";
  run({.folder = scratch / "other", .steps = 0});
  CHECK(column("id").role == ColumnRole::numeric);
  CHECK(column("age").role == ColumnRole::categorical);
  CHECK(column("buys").role == ColumnRole::label);
  job.ignore = {"age"};
  CHECK_THROWS_WITH(run(), Contains("both --categorical and --ignore"));
  job.ignore = {"9"};
  CHECK_THROWS_WITH(run(), Contains("no column \"9\"") && Contains("\"colour\""));
}

TEST_CASE_METHOD(SmallTable, "names are left out, but a quantity that counts up is kept",
                 "[tabular]") {
  std::string text = "name,year,y\n";
  for (int row = 0; row < 30; ++row) text += fmt::format("n{},{},{}\n", row, 1950 + row, row / 15);
  infer(text, "y");
  CHECK(column("name").role == ColumnRole::ignore);
  CHECK(column("year").role == ColumnRole::numeric);
  std::string floats = "customerId,x,y\n";
  for (int row = 0; row < 30; ++row)
    floats += fmt::format("{}.0,{},{}\n", 7 * row, row % 4, row % 2);
  CHECK(infer(floats, "y").columns[0].role == ColumnRole::ignore);
  job.ignore = {"year"};
  CHECK_THROWS_WITH(infer(text, "y"),
                    Contains("no column to learn from") && Contains("hardly repeat"));
}

TEST_CASE_METHOD(SmallTable, "the label decides the task and the positive class", "[tabular]") {
  using Labels = std::vector<std::string>;
  const auto [labels, task, positive] = GENERATE(table<Labels, TableTask, std::string>({
      {{"1", "1", "0"}, TableTask::binary, "1"},
      {{"2", "2", "1"}, TableTask::binary, "2"},
      {{"+1", "+1", "-1"}, TableTask::binary, "+1"},
      {{"1.0", "1", "1", "0", "NA"}, TableTask::binary, "1"},
      {{"TRUE", "TRUE", "true", "false"}, TableTask::binary, "TRUE"},
      {{"Yes", "Yes", "No"}, TableTask::binary, "Yes"},
      {{"spam", "spam", "not spam"}, TableTask::binary, "spam"},
      {{"ok", "ok", "fraud"}, TableTask::binary, "fraud"},
      {{"a", "b", "c"}, TableTask::multiclass, ""},
      {{"3", "5", "10"}, TableTask::multiclass, ""},
      {{"3", "5.5", "10"}, TableTask::regression, ""},
  }));
  INFO(labels[0]);
  infer(labelled(labels), "y");
  CHECK(inferred.task == task);
  CHECK(inferred.positive == positive);
}

TEST_CASE_METHOD(SmallTable, "whole numbers are classes if they are few, unless the job says",
                 "[tabular]") {
  std::vector<std::string> many(30);
  for (size_t i = 0; i < many.size(); ++i) many[i] = std::to_string(i);
  CHECK(infer(labelled(many), "y").task == TableTask::regression);
  CHECK_THAT(inferred.notes.at(0), Contains("--task multiclass"));
  CHECK_THAT(infer(labelled({"1", "2", "3"}), "y").notes.at(0), Contains("--task regression"));
  job.task = TableTask::multiclass;
  CHECK(infer(labelled(many), "y").classes == 30);
  CHECK(Model::load(folder).classes() == many);
  job.task = TableTask::regression;
  CHECK(infer(labelled({"1", "2", "3"}), "y").task == TableTask::regression);
  CHECK_THROWS_WITH(infer(labelled({"a", "b"}), "y"), Contains("line 2") && Contains("\"a\""));
  job.task = TableTask::binary;
  CHECK_THROWS_WITH(infer(labelled({"1", "2", "3"}), "y"), Contains("has 3 classes"));
}

TEST_CASE_METHOD(SmallTable, "a table that cannot be learned from is refused, with the cause",
                 "[tabular]") {
  CHECK_THROWS_WITH(infer(labelled({"yes"}), "y"), Contains("\"yes\" in every row"));
  CHECK_THROWS_WITH(infer(labelled({"1", "1.0"}), "y"), Contains("in every row"));
  CHECK_THROWS_WITH(infer(labelled({""}), "y"), Contains("no value in the column \"y\""));
  CHECK_THROWS_WITH(infer("x,y\n", "y"), Contains("no rows"));
  CHECK_THROWS_WITH(infer(labelled({"0.5", "1.5", "inf"}), "y"), Contains("infinite"));
  CHECK_THROWS_WITH(infer(labelled({"0", "1"}) + "1,yes\n", "y"), Contains("line 62"));
  CHECK_THROWS_WITH(infer(labelled({"0", "1"}) + "n/k,1\n", "y"),
                    Contains("\"n/k\"") && Contains("line 62"));
  CHECK_FALSE(std::filesystem::exists(folder));
  CHECK_THAT(infer(labelled({"yes", "no", "Yes"}), "y").notes.at(0), Contains("letter case"));
}

TEST_CASE("the AUC is the share of pairs in order, with ties as halves", "[tabular]") {
  std::mt19937 random{1};
  AucCounter counter;
  std::array<std::vector<float>, 2> scores;
  for (int i = 0; i < 300; ++i) {
    const unsigned label = random() % 2;
    scores.at(label).push_back(static_cast<float>(random() % 20 + 3 * label) - 10);
    counter.add(scores.at(label).back(), label == 1);
  }
  double ordered = 0;
  for (const float negative : scores[0]) {
    for (const float positive : scores[1])
      ordered += positive == negative ? 0.5 : (positive > negative ? 1 : 0);
  }
  CHECK(counter.value() ==
        Approx(ordered / static_cast<double>(scores[0].size() * scores[1].size())));

  AucCounter large;
  CHECK(std::isnan(large.value()));
  std::uniform_real_distribution<float> uniform{-1, 1};
  for (int i = 0; i < 2'200'000; ++i)
    large.add(uniform(random) + static_cast<float>(i % 2), i % 2 == 1);
  CHECK(large.value() == Approx(0.875).margin(1e-3));
}

TEST_CASE("counting categories in bounded memory keeps the common ones", "[tabular]") {
  CategoryCounter counter{10};
  for (int i = 0; i < 5000; ++i) counter.add(i > 2000 && i % 3 == 0 ? "late" : std::to_string(i));
  CHECK_FALSE(counter.is_complete());
  CHECK(counter.commonest().size() == 10);
  CHECK(counter.commonest()[0].text == "late");
}

TEST_CASE("scaled numbers are moderate and keep their order, whatever their size", "[tabular]") {
  using Values = std::vector<double>;
  const auto [values, outlier] =
      GENERATE(table<Values, double>({{{1.7e18, 1.7e18 + 4096, 1.7e18 + 8192}, 1.7e18},
                                      {{1, 2, 3}, 1e30},
                                      {{-1e300, 1, 1e300}, 1},
                                      {{1e-6, 1e-3, 1, 1e3, 1e9}, 1},
                                      {{1e-300, 2e-300}, 0}}));
  NumberProfile profile;
  for (size_t i = 0; i < 1000; ++i)
    profile.add(profile.sample.emplace_back(i == 0 ? outlier : values[i % values.size()]));
  const NumberScale scale = NumberScale::fit(profile);
  for (size_t i = 1; i < values.size(); ++i) CHECK(scale(values[i]) > scale(values[i - 1]) + 0.1);
  for (const double value : {values[0], values.back(), outlier, -HUGE_VAL, double{NAN}})
    CHECK(std::abs(scale(value)) <= 12);
}

TEST_CASE("a streamed holdout leaves records that have many copies to training", "[tabular]") {
  std::vector<int64_t> values(2000);
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<int64_t>(i < 1900 ? i % 100 : i);
  const Tensors all{Tensor::of(values)};
  Holdout holdout{40};
  for (int64_t row = 0; row < 2000; ++row) holdout.consider(all, row);
  Examples training{Dataset::from_tensors(all), 2000};
  const Examples held = holdout.take_from(training).value();
  const Tensor taken = held.batches(100).iterator().next().value()[0];
  CHECK(taken.size() == held.count);
  CHECK(training.count + held.count == 2000);
  CHECK(std::ranges::min(taken.values<int64_t>()) >= 1900);
}

}  // namespace
}  // namespace actorflow::test
