// Work that a block can do without. TensorFlow's gradients tie both operands' derivatives together
// by control edges, so a graph asks for the derivative of its input data, and then drops it.
#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// Has kernels read past instructions that only pass a tensor on, and empties those whose results
/// nothing reads. Each keeps its place, and still tells whether it is dead.
void take_shortcuts(Block& block, std::span<const uint32_t> wanted);

}  // namespace actorflow
