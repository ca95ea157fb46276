#pragma once

#include <actorflow/kernel.hpp>

namespace actorflow::cpu {

/// Calls `body` once with each number below `count`, on `threads`: one, or the whole budget. Each
/// does its own range, and then helps with the end of the next, so one that shares its
/// core does not hold up the rest. Results must not depend on which thread does what.
void share_balanced(KernelContext& c, int64_t count, int threads,
                    const std::function<void(int64_t)>& body);

}  // namespace actorflow::cpu
