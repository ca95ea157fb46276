#include "actors/jobs/job_file.hpp"

#include <set>

#include "actors/jobs/table/table_scores.hpp"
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
  data.allow({"train", "validation", "test", "text", "table", "scale", "offset", "shuffle_buffer",
              "stream"});
  const auto forbid = [&](const Settings::Names& keys, std::string_view kind) {
    for (const std::string_view key : keys) {
      if (data.has(key)) data.reject(key, fmt::format("cannot be used beside data.{}", kind));
    }
  };
  if (data.has("table")) {
    forbid({"train", "validation", "test", "text", "scale", "offset"}, "table");
    job.table = TableSpec::read(data.table("table"));
  } else if (data.has("text")) {
    forbid({"train", "validation", "test", "stream"}, "text");
    job.text = TextSpec::read(data.table("text"));
  } else {
    job.training_files = read_files(data.table("train"));
  }
  job.scale = data.number("scale", 1);
  job.offset = data.number("offset", 0);
  job.shuffle_buffer = data.integer("shuffle_buffer", 0, 0);
  if (data.has("stream")) job.stream = data.boolean("stream", false);
}

void read_evaluation_files(const Settings& data, JobFile& job) {
  if (data.has("validation")) job.validation.files = read_files(data.table("validation"));
  if (data.has("test")) job.test_files = read_files(data.table("test"));
}

void read_layers(const Settings& root, JobFile& job) {
  std::set<std::string> names;
  for (const Settings& layer : root.tables("layers")) {
    job.layers.push_back(read_layer(layer));
    if (layer.has("name") && !names.insert(layer.text("name")).second)
      layer.reject("name", "is that of an earlier layer");
  }
}

bool suits(const LossSpec& loss, TableTask task) {
  if (task == TableTask::regression) return loss.labels == LossSpec::Labels::numbers;
  return loss.labels ==
         (task == TableTask::binary ? LossSpec::Labels::probabilities : LossSpec::Labels::classes);
}

void read_model(const Settings& root, JobFile& job) {
  if (root.has("model")) {
    if (job.table) root.reject("model", "cannot be used beside data.table");
    if (root.has("layers")) root.reject("model", "cannot be used beside [[layers]]");
    job.model = ModelSpec::read(root.table("model"));
  } else {
    read_layers(root, job);
  }
  job.loss = read_loss(root.table("loss"));
  if (job.table && !suits(job.loss, job.table->task)) {
    root.table("loss").reject(
        "type", fmt::format("does not suit the task \"{}\": binary takes sigmoid_cross_entropy, "
                            "multiclass softmax_cross_entropy, and regression a mean error",
                            to_string(job.table->task)));
  }
  if (job.model && job.model->probabilities && job.loss.labels == LossSpec::Labels::numbers)
    root.table("model").reject("probabilities", "goes only with a cross-entropy loss");
}

void read_training(const Settings& training, JobFile& job) {
  training.allow({"batch_size", "epochs", "steps", "threads"});
  const int64_t threads = training.integer("threads", 0, 0);
  if (threads > 1024) training.reject("threads", "must be at most 1024");
  job.threads = static_cast<int>(threads);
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
  spec.metric = validation.choice("metric",
                                  job.table ? TableScores::names(job.table->task)
                                            : Settings::Names{"loss", job.loss.metric_name},
                                  "loss");
  spec.patience = validation.integer("patience", 0, 0);
  spec.min_delta = validation.number("min_delta", 0);
  spec.test_best = validation.boolean("test_best", false);
  if (spec.min_delta < 0) validation.reject("min_delta", "cannot be negative");
  const bool has_files = spec.files || (job.table && !job.table->validation.empty());
  if (has_files && spec.holdout > 0)
    validation.reject("holdout", fmt::format("cannot be used beside data.{}validation",
                                             job.table ? "table." : ""));
  if (!has_files && spec.holdout == 0 && (spec.patience > 0 || spec.test_best)) {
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
  if (options.threads != 0) job.threads = options.threads;
  job.checkpoint_every = options.checkpoint_every.value_or(job.checkpoint_every);
}

}  // namespace

JobFile JobFile::load(const std::filesystem::path& path, const TrainOptions& options) {
  JobFile job = read(Settings::parse(path, options.overrides), options);
  if (job.folder.empty()) job.folder = "runs" / path.stem();
  return job;
}

JobFile JobFile::read(const Settings& root, const TrainOptions& options) {
  root.allow({"seed", "data", "layers", "model", "loss", "optimizer", "training", "validation",
              "checkpoints", "warm_start", "summaries", "cluster"});
  JobFile job;
  job.source = root.source();
  job.seed = root.integer("seed", 0, 0);
  read_data(root.table("data"), job);
  read_evaluation_files(root.table("data"), job);
  read_model(root, job);
  job.optimizer = read_optimizer(root.table("optimizer"));
  read_training(root.table("training"), job);
  read_validation(root.table("validation"), job);
  read_checkpoints(root.table("checkpoints"), job);
  if (root.has("warm_start")) job.warm_start = read_warm_start(root.table("warm_start"));
  const Settings summaries = root.table("summaries");
  summaries.allow({"enabled", "every_steps"});
  job.summaries = {summaries.boolean("enabled", true), summaries.integer("every_steps", 0, 0)};
  job.cluster = ClusterSettings::read(root.table("cluster"));
  apply_options(options, job);
  return job;
}

JobFile JobFile::read_training_input(const Settings& root) {
  JobFile job;
  read_data(root.table("data"), job);
  if (job.table) job.table->validation = job.table->test = {};
  read_training(root.table("training"), job);
  job.validation.holdout = root.table("validation").integer("holdout", 0, 0);
  job.validation.holdout_place = root.table("validation").place("holdout");
  return job;
}

}  // namespace actorflow
