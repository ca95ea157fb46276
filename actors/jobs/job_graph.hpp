#pragma once

#include "actors/jobs/input_feeder.hpp"

namespace actorflow {

/// A job's graph: a training step behind an input queue, and an evaluation that shares its weights.
class JobGraph {
 public:
  JobGraph(const JobFile& job, const JobData& data);

  const Graph& graph() const { return graph_; }
  const InputQueue& input() const { return input_; }
  int64_t steps_per_epoch() const { return steps_per_epoch_; }
  int64_t parameter_count() const;

  /// For a session that was not restored.
  void initialize(Session& session) const;
  /// Trains on the next `records` of the input queue, and returns their mean loss.
  double train(Session& session, int64_t records) const;
  Metrics evaluate(Session& session, const Examples& examples) const;

 private:
  Output scaled(const Output& features) const;
  /// Also sets `features_`, through which evaluation feeds the same nodes.
  Output import_model(const Output& features, const JobData& data);
  Output predict(const Output& features, bool training) const;
  Output as_targets(const Output& labels, const Output& predictions) const;

  const JobFile& job_;
  int64_t steps_per_epoch_;
  Graph graph_;
  InputQueue input_;
  Output batch_size_;
  std::optional<ImportedModel> imported_;
  Output training_loss_;
  Targets training_step_;
  Output features_;
  Output labels_;
  Output loss_;
  Output metric_;
};

}  // namespace actorflow
