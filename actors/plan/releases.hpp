#pragma once

#include "actors/plan/plan.hpp"

namespace actorflow {

/// Has each slot released by the last instruction that reads it. Constants, `kept` slots and those
/// of several units, which may run at the same time, last as long as the block does.
void plan_releases(Block& block, std::span<const uint32_t> kept);

}  // namespace actorflow
