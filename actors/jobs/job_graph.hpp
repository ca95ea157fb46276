#pragma once

#include <actorflow/input.hpp>

#include "actors/jobs/job_data.hpp"
#include "actors/jobs/stored_model.hpp"
#include "actors/jobs/table/table_inputs.hpp"

namespace actorflow {

/// A job's graph: a training step that reads its input, and an evaluation that shares its weights.
class JobGraph {
 public:
  struct StepResult {
    int64_t records;
    double mean_loss;
  };

  JobGraph(const JobFile& job, const JobData& data);

  const Graph& graph() const { return graph_; }
  const Input& input() const { return input_; }
  int64_t steps_per_epoch() const { return steps_per_epoch_; }
  int64_t parameter_count() const;
  const StoredModel& stored_model() const { return stored_; }

  /// For a strategy, which adds the training step itself.
  TrainingModel model(int64_t steps_per_epoch) const;
  /// A `learning_rate` takes the place of the schedule.
  Feeds training_feeds(std::optional<double> learning_rate = {}) const;
  /// For `train`.
  void add_training_step();
  /// What evaluation feeds and fetches.
  Program evaluation() const;

  // The session's graph is this one, or one that has its nodes under the same names.

  /// For a session that was not restored.
  void initialize(Session& session) const;
  /// Trains on the next batch.
  StepResult train(Session& session, std::optional<double> learning_rate) const;
  /// `fetches`, if any, take the place of those of `evaluation`.
  Metrics evaluate(Session& session, const Examples& examples, Fetches fetches = {}) const;

 private:
  /// Before the graph has an optimizer, whose names the stored one must share.
  StoredModel describe_model() const;
  StoredLearning describe_learning() const;
  Output scaled(const Output& features) const;
  /// Also sets `features_`, through which evaluation feeds the same nodes.
  Output import_model(const Output& features, const JobData& data);
  Output predict(const Outputs& features, bool training);
  void require_outputs_fit(const JobData& data, const Shape& record) const;
  Output as_targets(const Output& labels, const Output& predictions) const;

  const JobFile& job_;
  std::shared_ptr<const TableEncoding> table_;
  int64_t steps_per_epoch_;
  Graph graph_;
  Input input_;
  Outputs batch_;
  Output batch_labels_;
  std::optional<TableInputs> table_inputs_;
  std::optional<ImportedModel> imported_;
  Output chosen_rate_;
  Output training_loss_;
  Targets training_step_;
  Outputs features_;
  Output labels_;
  Output predictions_;
  Output loss_;
  Output metric_;
  StoredModel stored_;
};

}  // namespace actorflow
