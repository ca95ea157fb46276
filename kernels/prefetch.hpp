#pragma once

namespace actorflow {

/// Asks for the cache line of an address, which need not be valid.
[[gnu::always_inline]] inline void prefetch(const void* address) {
  __builtin_prefetch(address);
  // GCC drops a function or a loop that does nothing but prefetch, unless it has this too.
  asm volatile("");
}

}  // namespace actorflow
