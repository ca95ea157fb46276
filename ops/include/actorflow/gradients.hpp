#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// Adds nodes that compute the gradient of the sum of `y` with respect to each of `xs`, by reverse
/// accumulation. The result for an `x` that `y` does not depend on is empty. For a variable, it
/// covers every read. `upstream`, if given, weights the elements of `y`.
std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs,
                              const Output& upstream = {});

}  // namespace actorflow
