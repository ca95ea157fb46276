#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// Has an op put its result in a slot that its run has released, so that a long run touches few.
/// Then sets `filled_slots`. It must be the last change to a block's instructions.
void reuse_slots(Block& block);

}  // namespace actorflow
