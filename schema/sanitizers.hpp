// Tells the sanitizers what they cannot see: pooled memory, and the ordering that libraries built
// without them provide. In other builds these do nothing.
#pragma once

#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace actorflow::sanitizers {

/// Only the first `used` of `size` bytes may be touched.
inline void limit_access([[maybe_unused]] void* data, [[maybe_unused]] size_t used,
                         [[maybe_unused]] size_t size) {
#ifdef __SANITIZE_ADDRESS__
  __asan_poison_memory_region(data, size);
  __asan_unpoison_memory_region(data, used);
#endif
}

/// What this thread has done happens before whatever follows a later `acquire` of `token`.
inline void release([[maybe_unused]] const void* token) {
#ifdef __SANITIZE_THREAD__
  __tsan_release(const_cast<void*>(token));
#endif
}

inline void acquire([[maybe_unused]] const void* token) {
#ifdef __SANITIZE_THREAD__
  __tsan_acquire(const_cast<void*>(token));
#endif
}

}  // namespace actorflow::sanitizers
