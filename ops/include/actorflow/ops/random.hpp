// Random tensors. In a training step, a node's numbers depend on the session's seed, the node's
// name and the number of steps committed. In any other step, the last is replaced by how often the
// node has run in such steps, so evaluating never changes what training draws.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// From 0 up to, but not including, 1.
Output random_uniform(const Output& sizes, DType dtype = DType::float32);
Output random_normal(const Output& sizes, DType dtype = DType::float32);
/// Standard normal, drawn again when beyond two standard deviations.
Output truncated_normal(const Output& sizes, DType dtype = DType::float32);
/// From `low` up to, but not including, `high`, which is an int32 or int64 scalar.
Output random_integers(const Output& sizes, const Operand& low, const Output& high);
/// The rows of `x` in a random order.
Output random_shuffle(const Output& x);
/// For each row of `logits`, `count` classes as int64, drawn by their softmax.
Output multinomial(const Output& logits, int64_t count);

}  // namespace actorflow
