#pragma once

#include <optional>

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// How far through the log of examples a model's weights are. Each checkpoint has it in its
/// metadata, under "online/", so the two cannot part.
struct OnlineProgress {
  /// Whether a model that was learning from a stream wrote the checkpoint.
  static bool is_in(const Attrs& metadata) { return metadata.contains("online/version"); }
  /// None, if not.
  static OnlineProgress restore(const Attrs& metadata);
  void store(Attrs& metadata) const;

  /// The next example.
  int64_t position() const { return trained + rejected + skipped; }
  /// The means are over a batch of `count` examples.
  void add_batch(int64_t count, double mean_loss, double mean_metric);

  int64_t trained = 0;
  int64_t rejected = 0;
  int64_t skipped = 0;
  /// Means that favour recent examples, and their total weight.
  double loss = 0;
  double metric = 0;
  double weight = 0;
  /// From `Model::set_learning_rate`.
  std::optional<double> learning_rate{};
};

}  // namespace actorflow
