// Zeros and sums of gradients. The gradient of a handle is that of its variable.
#pragma once

#include "ops/node.hpp"

namespace actorflow {

bool carries_gradient(const ValueInfo& info);
TensorType gradient_type(const Output& x);

/// The gradient of `x` where nothing depends on it. `relay` is given what describes it, which is
/// small, before that is made into zeros.
Output zero_gradient(const Output& x, const std::function<Output(const Output&)>& relay = {});

/// Of terms that are all live whenever one is. The sum of sparse ones is sparse.
Output sum_of_gradients(const Outputs& terms);

/// Whether these terms of the gradient of `x` can be kept sparse through branches and loops.
bool stays_sparse(const Output& x, const Outputs& terms);

/// The gradient of `x` from terms of which any may be dead, and then counts as zero. It is live
/// exactly when `x` is.
Output sum_of_live(const Output& x, const Outputs& terms);

}  // namespace actorflow
