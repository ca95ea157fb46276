// The [model] of a job file: a graph from a file, in the place of [[layers]].
#pragma once

#include <actorflow/session.hpp>

#include "actors/jobs/settings.hpp"
#include "ops/import/model_def.hpp"

namespace actorflow {

/// The table, read and checked, with the part of its graph that the job needs.
struct ModelSpec {
  /// A placeholder that takes one value in training steps, and another in evaluation.
  struct Switch {
    std::string tensor;
    double training = 0;
    double evaluation = 0;
  };

  static ModelSpec read(const Settings& model);
  /// The features in the dtype that the model takes, and each record in its shape.
  Output fit(const Output& features) const;

  GraphDef graph;
  /// The placeholder that the features take the place of, and its type.
  std::string input;
  TensorType input_type;
  std::string output;
  /// Whether the output has been through a softmax or a sigmoid.
  bool probabilities = false;
  std::vector<std::string> init;
  std::vector<std::string> updates;
  std::vector<Switch> switches;
  /// What about it gives a checkpoint's weights their meaning.
  std::string description;
  std::string place;
};

/// That graph, as a part of the job's. The one copy serves for training and for evaluation.
class ImportedModel {
 public:
  /// The names that `graph` has so far must be none of the model's.
  ImportedModel(const ModelSpec& spec, Graph& graph, const Output& features);

  const Output& output() const { return output_; }
  const Feeds& feeds(bool training) const { return training ? training_feeds_ : evaluation_feeds_; }
  /// Run with each training step.
  const Targets& updates() const { return updates_; }

  /// Runs the init nodes in a new session. Variables that have a value already keep it.
  void initialize(Session& session) const;

 private:
  Output output_;
  Feeds training_feeds_;
  Feeds evaluation_feeds_;
  Targets updates_;
  Targets init_;
};

}  // namespace actorflow
