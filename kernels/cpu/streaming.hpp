#pragma once

#include "kernels/invocation.hpp"

namespace actorflow::cpu {

/// `parallel_for`, for a body whose results do not depend on its parts. Once a run has woken the
/// team it shares out less, since each thread then has its own part of the tensors in its cache.
template <class Body>
void stream_in_parts(KernelContext& c, int64_t count, int64_t cost, const Body& body) {
  constexpr int64_t awake_factor = 8;
  c.parallel_for(count, KernelAccess::invocation(c).used_team ? cost * awake_factor : cost, body);
}

}  // namespace actorflow::cpu
