#include "actors/jobs/job_file.hpp"

#include <set>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

DataFiles read_files(const Settings& files) {
  files.allow({"features", "labels"});
  const auto existing = [&](std::string_view key) {
    std::filesystem::path path = files.path(key);
    if (!std::filesystem::exists(path))
      files.reject(key, fmt::format("names {}, which does not exist", path.string()));
    return path;
  };
  return {existing("features"), existing("labels")};
}

void read_data(const Settings& data, JobFile& job) {
  data.allow(
      {"train", "validation", "test", "text", "scale", "offset", "shuffle_buffer", "stream"});
  if (data.has("text")) {
    for (const char* key : {"train", "validation", "test", "stream"}) {
      if (data.has(key)) data.reject(key, "cannot be used beside data.text");
    }
    job.text = TextSpec::read(data.table("text"));
  } else {
    job.training_files = read_files(data.table("train"));
  }
  if (data.has("validation")) job.validation.files = read_files(data.table("validation"));
  if (data.has("test")) job.test_files = read_files(data.table("test"));
  job.scale = data.number("scale", 1);
  job.offset = data.number("offset", 0);
  job.shuffle_buffer = data.integer("shuffle_buffer", 0, 0);
  if (data.has("stream")) job.stream = data.boolean("stream", false);
}

void read_layers(const Settings& root, JobFile& job) {
  std::set<std::string> names;
  for (const Settings& layer : root.tables("layers")) {
    job.layers.push_back(read_layer(layer));
    if (layer.has("name") && !names.insert(layer.text("name")).second)
      layer.reject("name", "is that of an earlier layer");
  }
}

void read_model(const Settings& root, JobFile& job) {
  if (root.has("model")) {
    if (root.has("layers")) root.reject("model", "cannot be used beside [[layers]]");
    job.model = ModelSpec::read(root.table("model"));
  } else {
    read_layers(root, job);
  }
  job.loss = read_loss(root.table("loss"));
  if (job.model && job.model->probabilities && job.loss.labels == LossSpec::Labels::numbers)
    root.table("model").reject("probabilities", "goes only with a cross-entropy loss");
}

void read_training(const Settings& training, JobFile& job) {
  training.allow({"batch_size", "epochs", "steps"});
  job.batch_size = training.integer("batch_size", 1, 128);
  if (training.has("steps")) job.steps = training.integer("steps", 0);
  if (training.has("epochs") || !job.steps) job.epochs = training.integer("epochs", 0, 10);
}

void read_validation(const Settings& validation, JobFile& job) {
  validation.allow({"holdout", "every_steps", "metric", "patience", "min_delta", "test_best"});
  ValidationSpec& spec = job.validation;
  spec.holdout = validation.integer("holdout", 0, 0);
  spec.holdout_place = validation.place("holdout");
  spec.every_steps = validation.integer("every_steps", 0, 0);
  spec.metric = validation.choice("metric", {"loss", job.loss.metric_name}, "loss");
  spec.patience = validation.integer("patience", 0, 0);
  spec.min_delta = validation.number("min_delta", 0);
  spec.test_best = validation.boolean("test_best", false);
  if (spec.min_delta < 0) validation.reject("min_delta", "cannot be negative");
  if (spec.files && spec.holdout > 0)
    validation.reject("holdout", "cannot be used beside data.validation");
  if (!spec.files && spec.holdout == 0 && (spec.patience > 0 || spec.test_best)) {
    validation.reject(spec.test_best ? "test_best" : "patience",
                      "needs records to validate on: set validation.holdout or data.validation");
  }
}

void read_checkpoints(const Settings& checkpoints, JobFile& job) {
  checkpoints.allow({"dir", "keep", "every_steps"});
  if (checkpoints.has("dir")) job.folder = checkpoints.path("dir");
  job.keep_checkpoints =
      static_cast<int>(std::min<int64_t>(checkpoints.integer("keep", 1, 3), INT32_MAX));
  job.checkpoint_every = checkpoints.integer("every_steps", 0, 0);
}

WarmStart read_warm_start(const Settings& warm_start) {
  warm_start.allow({"dir", "checkpoint", "step"});
  WarmStart start{warm_start.path("dir")};
  start.choice.best = warm_start.choice("checkpoint", {"newest", "best"}, "newest") == "best";
  if (warm_start.has("step")) {
    if (warm_start.has("checkpoint"))
      warm_start.reject("step", "cannot be used beside warm_start.checkpoint");
    start.choice.step = warm_start.integer("step", 0);
  }
  return start;
}

void apply_options(const TrainOptions& options, JobFile& job) {
  require(std::min({options.steps.value_or(0), options.epochs.value_or(0),
                    options.checkpoint_every.value_or(0)}) >= 0,
          "a number of steps or epochs cannot be negative");
  if (!options.folder.empty()) job.folder = options.folder;
  if (options.steps || options.epochs) {
    job.steps = options.steps;
    job.epochs = options.epochs;
  }
  job.seed = options.seed.value_or(job.seed);
  job.checkpoint_every = options.checkpoint_every.value_or(job.checkpoint_every);
}

}  // namespace

JobFile JobFile::load(const std::filesystem::path& path, const TrainOptions& options) {
  const Settings root = Settings::parse(path, options.overrides);
  root.allow({"seed", "data", "layers", "model", "loss", "optimizer", "training", "validation",
              "checkpoints", "warm_start"});
  JobFile job;
  job.seed = root.integer("seed", 0, 0);
  job.folder = "runs" / path.stem();
  read_data(root.table("data"), job);
  read_model(root, job);
  job.optimizer = read_optimizer(root.table("optimizer"));
  read_training(root.table("training"), job);
  read_validation(root.table("validation"), job);
  read_checkpoints(root.table("checkpoints"), job);
  if (root.has("warm_start")) job.warm_start = read_warm_start(root.table("warm_start"));
  apply_options(options, job);
  return job;
}

}  // namespace actorflow
