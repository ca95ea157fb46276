// The steps of each strategy, as nodes.
#pragma once

#include "actors/strategies/replicated_graph.hpp"
#include "actors/strategies/step_driver.hpp"

namespace actorflow {

struct TrainingSteps {
  std::unique_ptr<StepDriver> driver;
  /// They give the transient variables their values.
  Targets preparation{};
  /// Under all-reduce, each device that has every variable. The first has the model's own.
  std::vector<VariableMirror> mirrors{};
};

/// `graph` must have only its first copy.
TrainingSteps add_training_steps(ReplicatedGraph& graph, const SharePlan& shares,
                                 const StrategyOptions& options);

}  // namespace actorflow
