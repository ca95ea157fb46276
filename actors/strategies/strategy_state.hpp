#pragma once

#include "actors/strategies/training_steps.hpp"

namespace actorflow {

/// The inside of a `Strategy`, whose header gives the contracts.
class detail::StrategyState {
 public:
  /// Without `shares`, it makes its own. Every replica's input gets `input_attrs`.
  StrategyState(StepAnatomy step, const StrategyOptions& options,
                const std::optional<SharePlan>& shares = {}, const Attrs& input_attrs = {});
  StrategyState(const StrategyState&) = delete;
  StrategyState& operator=(const StrategyState&) = delete;

  const Graph& graph() const { return graph_; }
  ReplicatedGraph& replicated() { return replicated_; }
  Output counterpart(const Output& of_model) const;
  bool compresses_floats() const { return compresses_floats_; }
  const std::string& description() const { return description_; }

  void start(Session& session);
  void run(Session& session, TurnLedger& ledger, const StrategyRun& options);
  /// By the name of each input, which of its batches since the ledger's first turn are taken.
  std::map<std::string, std::vector<int64_t>> batches_taken(const TurnLedger& ledger) const;
  const std::vector<VariableMirror>& mirrors() const { return steps_.mirrors; }

 private:
  ReplicaLayout layout_;
  StepAnatomy step_;
  SharePlan shares_;
  ReplicatedGraph replicated_;
  Graph graph_;
  TrainingSteps steps_;
  bool compresses_floats_;
  std::string description_;
  bool is_started_ = false;
};

}  // namespace actorflow
