// What a job keeps in each checkpoint so that the checkpoint alone can predict and learn.
#pragma once

#include "actors/jobs/job_file.hpp"

namespace actorflow {

/// A step that scores a batch as a prediction would, and then learns from it.
struct StoredLearning {
  /// It also has the nodes that predict, under the same names.
  GraphDef graph;
  // The names of two placeholders, of two float64 means, and of the node to run.
  std::string labels{};
  std::string rate{};
  std::string loss{};
  std::string metric{};
  std::string train{};

  std::string metric_name{};
  int64_t batch_size = 1;
  /// As in `OptimizerSpec`.
  double usual_rate = 0;
  double rate_power = 1;
};

/// The part of a job's graph that predicts. Its variables' values are the checkpoint's.
struct StoredModel {
  /// Throws if no job wrote the checkpoint, or a newer release did.
  static StoredModel restore(const Attrs& metadata);
  void store(Attrs& metadata) const;
  static bool prefers_best_in(const Attrs& metadata);
  static void stop_preferring_best(Attrs& metadata);

  GraphDef graph;
  /// The placeholders for the features.
  std::vector<std::string> inputs{};
  /// By name, what other placeholders are fed.
  NamedTensors switches{};
  std::string output{};
  /// What the output predicts.
  LossSpec::Labels labels = LossSpec::Labels::numbers;
  /// Of one record.
  Shape output_shape{};
  bool prefers_best = false;
  std::optional<StoredLearning> learning{};
  std::string why_not_learning{};
};

/// The best checkpoint that is whole, if any has been validated.
std::optional<Checkpoint> read_best_checkpoint(const std::filesystem::path& folder,
                                               const WarningHandler& warn);

}  // namespace actorflow
