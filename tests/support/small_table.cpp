#include "tests/support/small_table.hpp"

#include <fmt/format.h>

#include <random>
#include <sstream>

namespace actorflow::test {

std::vector<std::vector<std::string>> split_csv(const std::string& text) {
  std::vector<std::vector<std::string>> rows;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields{line};
    rows.emplace_back();
    for (std::string field; std::getline(fields, field, ',');) rows.back().push_back(field);
  }
  return rows;
}

std::string SmallTable::rows(int count, unsigned seed) {
  constexpr std::array colours{"red", "green", "blue"};
  std::mt19937 random{seed};
  std::string text;
  for (int row = 0; row < count; ++row) {
    const unsigned age = 20 + random() % 50;
    const unsigned colour = random() % 3;
    const std::string balance = row % 10 == 0 ? "" : fmt::format("1.5e{}", random() % 12);
    text += fmt::format("{},{},{},{},NO,,{},{}\n", row + 1, age, colours.at(colour), balance,
                        5'000'000 + 1000 * age - 20'000 * colour,
                        (age >= 45) != (colour == 0) ? "yes" : "no");
  }
  return text;
}

SmallTable::SmallTable() {
  put_file(job.data[0], std::string{header} + rows(600, 1));
  put_file(job.test[0], std::string{header} + rows(200, 2));
  job.ignore = {"spend"};
  job.on_inferred = [this](const InferredTable& table) { inferred = table; };
}

TrainResult SmallTable::run(TrainOptions options) {
  if (options.folder.empty()) options.folder = folder;

  warnings.clear();
  options.on_warning = [this](const std::string& text) { warnings += text + "\n"; };
  return train_on_table(job, options);
}

const InferredTable& SmallTable::infer(const std::string& text, const std::string& label) {
  put_file(job.data[0], text);
  job.label = label;
  job.test.clear();
  std::erase(job.ignore, "spend");
  std::filesystem::remove_all(folder);
  run({.steps = 0});
  return inferred;
}

const InferredColumn& SmallTable::column(const std::string& name) const {
  const auto found = std::ranges::find(inferred.columns, name, &InferredColumn::name);
  REQUIRE(found != inferred.columns.end());
  return *found;
}

std::string SmallTable::predict(const std::string& text, PredictOptions options) {
  put_file(scratch / "new.csv", text);
  warnings.clear();
  options.on_warning = [this](const std::string& warning) { warnings += warning + "\n"; };
  std::string written;
  const auto write = [&](std::string_view piece) {
    written += piece;
    return true;
  };
  write_predictions(Model::load(folder, {.runtime = Runtime{1}, .on_warning = options.on_warning}),
                    scratch / "new.csv", write, options);
  return written;
}

}  // namespace actorflow::test
