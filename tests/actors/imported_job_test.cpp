#include "tests/support/small_job.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

constexpr auto classifier_settings = R"(input = "images"
output = "logits:0"
init = ["init"]
updates = ["count_batch"]
feeds = [{ tensor = "rate", training = 0.1, evaluation = false }]
)";

struct ImportedJob : SmallJob {
  void use(const std::string& graph, const std::string& settings) const {
    const std::string text = contents_of(file);
    const size_t first = text.find("[[layers]]");
    edit(text.substr(first, text.find("[loss]") - first),
         "[model]\nfile = '" + (tensorflow_data / graph).string() + "'\n" + settings);
    edit("scale = 0.01", "scale = 0.02\noffset = -2.3");
  }
  TrainResult run(const std::string& name, int64_t steps,
                  std::vector<std::string> overrides = {}) const {
    return train(file,
                 {.folder = scratch / name, .steps = steps, .overrides = std::move(overrides)});
  }
  NamedTensors weights(const std::string& name) const {
    return read_checkpoint(scratch / name).variables;
  }
};

TEST_CASE_METHOD(ImportedJob, "imported job: a GraphDef learns, and resumes to the same digest") {
  use("classifier.pb", classifier_settings);
  const TrainResult whole = run("whole", 100);
  CHECK(whole.metrics.at("accuracy") > 0.85);
  CHECK(weights("whole").at("batches").item<int32_t>() == 100);
  run("parts", 37);
  const TrainResult resumed = run("parts", 100);
  CHECK(resumed.resumed_from == 37);
  CHECK(resumed.digest == whole.digest);
  CHECK(resumed.metrics == whole.metrics);
  CHECK_THROWS_WITH(run("parts", 101, {"model.output=add"}), Contains("another model"));
}

TEST_CASE_METHOD(ImportedJob, "imported job: init nodes do not undo a warm start") {
  use("classifier.pb", classifier_settings);
  run("first", 20);
  run("second", 0, {"warm_start.dir=" + (scratch / "first").string()});
  CHECK(weights("second").at("hidden/kernel") == weights("first").at("hidden/kernel"));
}

TEST_CASE_METHOD(ImportedJob,
                 "imported job: a SavedModel goes on from its weights, by its signature") {
  use("version_2", "probabilities = true\n");
  TrainPlan plan;
  train(file, {.folder = scratch / "start", .steps = 0, .on_start = [&](const TrainPlan& p) {
                 plan = p;
               }});
  CHECK(plan.layers == std::vector<LayerParameters>{{"scale", 0, 1}, {"dense", 260, 0}});
  const NamedTensors start = weights("start");
  CHECK(start.at("dense/bias") == Tensor::of<float>({0, 1, 2, 3}));

  CHECK(run("all", 100).metrics.at("accuracy") > 0.85);
  CHECK(weights("all").at("scale") == start.at("scale"));

  run("some", 5, {"model.train=['dense/bias', 'scale']"});
  CHECK(weights("some").at("dense/kernel") == start.at("dense/kernel"));
  CHECK(weights("some").at("dense/bias") != start.at("dense/bias"));
  CHECK(weights("some").at("scale") != start.at("scale"));
}

TEST_CASE_METHOD(ImportedJob, "imported job: a wrong setting is named") {
  use("classifier.pb", classifier_settings);
  for (const auto& [setting, message] : std::map<std::string, std::string>{
           {"model.file=nothing.pb", "cannot open nothing.pb"},
           {"model.input=logits", "model.input must be a placeholder"},
           {"model.input=rate", "first axis"},
           {"model.output=nothing", "model.output names \"nothing\""},
           {"model.output=scores/kernel", "does not depend on the input"},
           {"model.train=['hid']", "model.train names \"hid\""},
           {"model.init=[]", "uninitialised"},
           {"model.signature=serve", "no signature \"serve\""}})
    CHECK_THROWS_WITH(run("run", 1, {setting}), Contains(message));
  edit("input = \"images\"", "");
  CHECK_THROWS_WITH(run("run", 1), Contains("model.input is missing"));
  edit("[loss]", "[[layers]]\ntype = 'flatten'\n[loss]");
  CHECK_THROWS_WITH(run("run", 1), Contains("beside [[layers]]"));
}

TEST_CASE_METHOD(SmallJob,
                 "a job that checks numerics names the node, and optimising changes no result") {
  const std::string optimised = train(file, {.folder = scratch / "a", .steps = 5}).digest;
  CHECK(train(file, {.folder = scratch / "b", .steps = 5, .optimize = false}).digest == optimised);
  CHECK_THROWS_WITH(
      train(file, {.folder = folder, .overrides = {"data.scale=1e38"}, .check_numerics = true}),
      Contains("Mul \""));
}

}  // namespace
}  // namespace actorflow::test
