// Finding the instructions of a run that can be computed together. It changes no node, so errors,
// placement and results are as without it.
#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// Moves the parts of each fusion up to its last, and marks all but the first as fused.
void gather_fusions(Unit& run);
/// Gives each first part its `fusion`. The releases must have been planned.
void describe_fusions(Unit& run);

}  // namespace actorflow
