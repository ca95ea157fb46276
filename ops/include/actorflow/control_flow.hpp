// Branches and loops, decided as a step runs. Each callback is called once, to build its part of
// the graph, and may use any output from around it. Gradients flow through all of them.
#pragma once

#include <functional>

#include <actorflow/graph.hpp>

namespace actorflow {

/// Only the nodes that the chosen callback added will run. Both must give the same dtypes.
Outputs cond(const Output& predicate, const std::function<Outputs()>& if_true,
             const std::function<Outputs()>& if_false);

struct LoopOptions {
  /// How many iterations may be in flight at once, in a loop that waits for a queue, a mutex or an
  /// asynchronous kernel. Any other loop runs its iterations back to back.
  int64_t parallel_iterations = 10;
  /// What stays true of each value's shape. By default, all that is known of its first.
  std::vector<Shape> shapes{};
  std::string name = "while";
};

/// Replaces `values` by `body(values)` while `condition(values)` holds, and gives the last. As
/// everywhere, a node runs only if a result depends on it.
Outputs while_loop(const Outputs& values, const std::function<Output(const Outputs&)>& condition,
                   const std::function<Outputs(const Outputs&)>& body,
                   const LoopOptions& options = {});

struct Scan {
  Outputs state;
  Outputs outputs{};
};

/// Calls `step` on the state and on each row of `sequences` in turn. Gives the last state, and
/// each output's values, stacked. `options.shapes` are those of the state.
Scan scan(const Outputs& state, const Outputs& sequences,
          const std::function<Scan(const Outputs& state, const Outputs& rows)>& step,
          const LoopOptions& options = {.name = "scan"});

// The parts of which those are made. A tensor that a branch does not get is dead, and so is all
// that depends on it, up to a merge.

struct Branches {
  Output if_false;
  Output if_true;
};
/// `x` on one side, and dead on the other.
Branches switch_on(const Output& x, const Output& predicate);

struct Merged {
  Output value;
  /// As int32.
  Output index;
};
/// The first of `inputs` that is not dead.
Merged merge(const Outputs& inputs);

/// Like `group`, but it runs even if those operations are dead.
Operation control_trigger(const std::vector<Operation>& operations);

}  // namespace actorflow
