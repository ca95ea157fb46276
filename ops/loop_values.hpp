// Adding a value to a loop, new or finished. Since nodes never change, a loop's `Merge` names its
// `NextIteration` ahead, and adding that node closes the cycle.
#pragma once

#include "ops/node.hpp"

namespace actorflow {

class LoopValue {
 public:
  /// Enters the loop `frame_name` with `first`, under the control dependencies in scope.
  LoopValue(const Output& first, const Shape& invariant, const std::string& frame_name,
            int64_t parallel_iterations);

  /// What the loop's condition sees.
  const Output& merged() const { return merged_; }
  /// `goes_on` is the loop's `LoopCond`. Returns what the body sees.
  Output fork(const Output& goes_on);
  /// After `fork`: gives the next iteration its value, if `pivot` is live. Returns the last value.
  Output close(const Output& next, const Operation& pivot) const;

 private:
  Output merged_;
  Output at_exit_;
};

/// Makes new nodes depend on `pivot` alone, which depends on all that was in scope.
Graph::Scope pivot_scope(const Operation& pivot);
/// A node that is live in the iterations that go on.
Output body_pivot(const Output& goes_on);

}  // namespace actorflow
