// What a job keeps in each checkpoint so that the checkpoint alone can predict.
#pragma once

#include "actors/jobs/job_file.hpp"

namespace actorflow {

/// The part of a job's graph that predicts. Its variables' values are the checkpoint's.
struct StoredModel {
  /// Throws if no job wrote the checkpoint, or a newer release did.
  static StoredModel restore(const Attrs& metadata);
  void store(Attrs& metadata) const;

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
};

/// The best checkpoint that is whole, if any has been validated.
std::optional<Checkpoint> read_best_checkpoint(const std::filesystem::path& folder,
                                               const WarningHandler& warn);

}  // namespace actorflow
