// A job file, read and checked. docs/job-files.md lists its keys.
#pragma once

#include <actorflow/job.hpp>
#include <actorflow/strategy.hpp>

#include "actors/jobs/imported_model.hpp"
#include "actors/jobs/settings.hpp"
#include "actors/jobs/table/table_spec.hpp"
#include "actors/jobs/text_examples.hpp"

namespace actorflow {

struct DataFiles {
  std::filesystem::path features;
  std::filesystem::path labels;
};

struct LayerSpec {
  /// Each call after the first shares the first one's variables.
  std::function<Output(const Output& x, bool training)> build;
  /// What about it gives a checkpoint's weights their meaning.
  std::string description;
  std::string place;
};

struct LossSpec {
  enum class Labels { classes, probabilities, numbers };

  std::string_view name;
  Labels labels;
  /// These two give a value for each record, or for each of its outputs.
  Output (*loss)(const Output& predictions, const Output& labels);
  Output (*metric)(const Output& predictions, const Output& labels);
  std::string_view metric_name;
};

/// Both functions build a training step, with the same variables.
struct OptimizerSpec {
  /// Schedules may be written in epochs, and so need their length. A `chosen_rate` that is not
  /// negative takes the schedule's place.
  std::function<Operation(const Gradients&, int64_t steps_per_epoch, const Output& chosen_rate)>
      scheduled;
  std::function<Operation(const Gradients&, const Output& rate)> at_rate;
  /// Before any schedule.
  double usual_rate = 0;
  /// A smaller batch moves the weights about as far for each record, if its rate is multiplied by
  /// its share of a full one to this power.
  double rate_power = 1;
};

struct ValidationSpec {
  std::optional<DataFiles> files;
  /// Records kept back from the training data, where there are no `files`.
  int64_t holdout = 0;
  std::string holdout_place;
  /// 0 is after each epoch.
  int64_t every_steps = 0;
  std::string metric;
  /// Validations in a row without improvement that end training; 0 is never.
  int64_t patience = 0;
  double min_delta = 0;
  bool test_best = false;
};

struct SummarySpec {
  bool enabled = true;
  /// 0 suits the job's length.
  int64_t every_steps = 0;
};

/// The [cluster] table.
struct ClusterSettings {
  static ClusterSettings read(const Settings& cluster);

  StrategyOptions strategy;
  /// If not, a run that resumes goes on as it was.
  bool names_strategy = false;
  bool names_shard_policy = false;
  std::string place;
};

struct JobFile {
  static JobFile load(const std::filesystem::path& path, const TrainOptions& options);
  /// The overrides are already in `root`.
  static JobFile read(const Settings& root, const TrainOptions& options);
  /// Only what decides the training batches, so that no other file need exist.
  static JobFile read_training_input(const Settings& root);

  Settings::Source source;
  uint64_t seed = 0;
  /// If one of these is set, it takes the place of the array files.
  std::optional<TextSpec> text;
  std::optional<TableSpec> table;
  DataFiles training_files;
  std::optional<DataFiles> test_files;
  double scale = 1;
  double offset = 0;
  /// 0 is the default window.
  int64_t shuffle_buffer = 0;
  /// If it holds a table's encoding, that is used, and no other is fitted or restored.
  Attrs encoding;
  /// Whether records are read from their files in each epoch. By default, their size decides.
  std::optional<bool> stream;

  /// A job has one or the other.
  std::vector<LayerSpec> layers;
  std::optional<ModelSpec> model;
  LossSpec loss;
  OptimizerSpec optimizer;

  int64_t batch_size = 0;
  /// 0 is every core.
  int threads = 0;
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;
  ValidationSpec validation;
  SummarySpec summaries;
  ClusterSettings cluster;

  std::filesystem::path folder;
  int keep_checkpoints = 0;
  /// 0 is after each epoch.
  int64_t checkpoint_every = 0;
  std::optional<WarmStart> warm_start;
};

TrainResult train(const JobFile& job, const TrainOptions& options);

struct TableJob;
/// The folder that `train_on_table` will use.
std::filesystem::path table_job_folder(const TableJob& table, const TrainOptions& options);

LayerSpec read_layer(const Settings& layer);
LossSpec read_loss(const Settings& loss);
OptimizerSpec read_optimizer(const Settings& optimizer);

/// Calls `action`, putting `place` in front of any error.
template <class Action>
auto located_at(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.at(place);
  }
}

/// The entry of `kinds` that the table's "type" names. Each has a `name` and its own `keys`.
template <class Kinds>
const auto& read_kind(const Settings& table, const Kinds& kinds, Settings::Names common_keys = {},
                      const std::optional<std::string>& fallback = {}) {
  Settings::Names names;
  common_keys.emplace_back("type");
  Settings::Names any_keys = common_keys;
  for (const auto& kind : kinds) {
    names.push_back(kind.name);
    for (const std::string_view key : kind.keys) {
      if (std::ranges::count(any_keys, key) == 0) any_keys.push_back(key);
    }
  }
  if (!table.has("type")) table.allow(any_keys);  // It may be "type" that is misspelt.
  const auto& kind =
      kinds[std::ranges::find(names, table.choice("type", names, fallback)) - names.begin()];
  common_keys.insert(common_keys.end(), kind.keys.begin(), kind.keys.end());
  table.allow(common_keys);
  return kind;
}

}  // namespace actorflow
