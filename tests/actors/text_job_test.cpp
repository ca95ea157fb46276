#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("the text example learns what only memory can tell, and resumes exactly") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch / "texts");
  std::string text;
  for (int i = 0; i < 400; ++i) text += "aaab";
  put_file(scratch / "texts/a", text + "a");
  put_file(scratch / "texts/a.dat", std::string(4000, '\0'));
  std::filesystem::create_symlink("a", scratch / "texts/a.u8");
  const auto run = [&](const std::string& folder, int64_t steps,
                       const std::string& path = "texts") {
    TrainOptions options;
    options.folder = scratch / folder;
    options.steps = steps;
    options.overrides = {"data.text.path='" + (scratch / path).string() + "'",
                         "data.text.length=8",
                         "layers.1.units=32",
                         "validation.holdout=0",
                         "training.batch_size=4",
                         "optimizer.learning_rate=0.01",
                         "optimizer.schedule.length=100"};
    return train(source_folder / "apps/examples/text_lstm.toml", options);
  };
  const TrainResult whole = run("whole", 288);
  CHECK(whole.records == 6 * 190);
  CHECK(whole.metrics.at("accuracy") == 1);
  run("parts", 170);
  CHECK(run("parts", 288).digest == whole.digest);

  put_file(scratch / "short", "aaab");
  CHECK_THROWS_WITH(run("other", 1, "short"), Contains("too few"));
  CHECK_THROWS_WITH(run("other", 1, "texts/a.dat"), Contains("a.dat") && Contains("not text"));
}

}  // namespace
}  // namespace actorflow::test
