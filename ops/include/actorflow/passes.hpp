// Rewrites that keep a step's results. Each makes a new graph, in which the nodes that remain keep
// their names. None merges, folds or drops a stateful or random node that the step needs. A
// `Session` applies them all by itself.
#pragma once

#include <functional>

#include <actorflow/graph.hpp>

namespace actorflow {

/// A graph, and what a step asks of it.
struct Program {
  Graph graph;
  Outputs feeds{};
  Outputs fetches{};
  std::vector<Operation> targets{};
};

/// Keeps the nodes that the fetches and targets need. Each feed becomes a placeholder. Every other
/// pass does this too.
Program prune(const Program& program);

/// Leads edges past the nodes that only pass a value or a control edge on.
Program remove_identities(const Program& program);

/// Keeps one of each set of nodes with the same op, inputs, attributes and device.
Program eliminate_common_subexpressions(const Program& program);

/// Computes one node. `Runtime::evaluator` gives one.
using Evaluator = std::function<Tensors(const NodeDef& node, const Tensors& inputs)>;

inline constexpr size_t default_fold_limit = size_t{256} << 10;

/// Computes ahead what depends on constants and known shapes alone. It leaves a node that fails,
/// one whose op a user registered, and one with an input or output of over `most_bytes`.
Program fold_constants(const Program& program, const Evaluator& evaluate,
                       size_t most_bytes = default_fold_limit);

/// All of the above.
Program optimize(const Program& program, const Evaluator& evaluate);

}  // namespace actorflow
