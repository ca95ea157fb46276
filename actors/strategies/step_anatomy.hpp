// A model's training step, cut where the replicas' results meet.
#pragma once

#include <set>
#include <unordered_set>

#include <actorflow/strategy.hpp>

#include "ops/node.hpp"

namespace actorflow {

using NodeList = std::vector<const Node*>;

/// One input of a node.
struct Inlet {
  Edge source() const { return node->inputs[index]; }
  auto operator<=>(const Inlet&) const = default;

  const Node* node = nullptr;
  size_t index = 0;
};

/// What each replica computes and the update takes the mean of: a gradient, or a change to a
/// moving average.
struct Contribution {
  /// The variable that it is for.
  const ResourceInfo* variable = nullptr;
  Inlet values{};
  /// Of a sparse gradient.
  std::optional<Inlet> rows{};
};

struct StepAnatomy {
  /// Adds the gradients and the optimizer to the model's graph.
  static StepAnatomy of(const TrainingModel& model);

  /// The dataset of the model's input.
  Dataset global_batches() const;
  /// Whether every copy of the model uses the node itself: it is state, a plain read, or fed.
  bool is_shared(const Node& node) const;

  Graph graph;
  const Node* dequeue = nullptr;
  Edge loss{};
  std::vector<Contribution> contributions{};
  std::unordered_set<const Node*> fed{};
  /// What depends on the batch, other than through a contribution.
  std::unordered_set<const Node*> varying{};

  /// All that the loss, the contributions and `replica_targets` need.
  NodeList compute{};
  /// Nodes that must run, but whose inputs have no mean.
  NodeList replica_targets{};
  /// All that `update_targets` need besides the contributions.
  NodeList update{};
  NodeList update_targets{};
  /// The variables that `compute` changes.
  std::set<std::string> changed_by_replicas{};
};

/// The variable that a node declares, reads, changes or only passes on. Null if there is none.
const ResourceInfo* variable_tied_to(const Node& node);
bool changes_variable(const Node& node);

}  // namespace actorflow
