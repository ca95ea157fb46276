// What starts a strategy's steps, and in which order.
#pragma once

#include <actorflow/strategy.hpp>

#include "actors/strategies/turn_ledger.hpp"

namespace actorflow {

/// A step to run again and again.
struct ReplicaStep {
  /// For each copy of the model that it runs, the mean loss and the number of records.
  Fetches fetches;
  Targets targets;
  /// What the copy dequeues, if there is just one. Feeding it leaves the input alone.
  Outputs batch{};
};

/// From the values of such fetches.
StepOutcome outcome_of(const Tensors& fetched);
Feeds with_batch(Feeds feeds, const Outputs& batch, const Tensors& values);

class StepDriver {
 public:
  StepDriver() = default;
  StepDriver(const StepDriver&) = delete;
  StepDriver& operator=(const StepDriver&) = delete;
  virtual ~StepDriver() = default;

  /// Ends whatever earlier runs have left going.
  virtual void reset() {}
  /// As `Strategy::run`, with feeds of the session's graph, on the turns that are not yet taken.
  /// It keeps the ledger true, also when it throws.
  virtual void run(Session& session, TurnLedger& ledger, const StrategyRun& options) = 0;
};

/// Steps that each dequeue, compute and commit.
struct TurnTaking {
  std::vector<ReplicaStep> steps;
  /// Which of them the session's step s is, at s modulo the size.
  std::vector<int> turns{0};
  /// Of each at once.
  int in_flight = 1;
  std::optional<int> staleness{};
};
std::unique_ptr<StepDriver> make_turn_driver(TurnTaking plan);

/// Steps in three parts, so that one need not wait for every worker.
struct Staging {
  /// By replica, its part of the next batch.
  std::vector<Outputs> batches;
  /// For each copy of the model, a step that is fed such a part, and stages its gradients.
  std::vector<ReplicaStep> computations{};
  /// The float64 weight of what each has staged, in `commit`.
  Output weights{};
  Targets commit{};
};
std::unique_ptr<StepDriver> make_backup_driver(Staging plan);

}  // namespace actorflow
