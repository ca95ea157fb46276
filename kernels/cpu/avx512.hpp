// The library is built for AVX2. Loops that models spend time in are compiled for AVX-512 as well,
// and each gives the same bits there.
#pragma once

#include <type_traits>

#include "kernels/cpu/matrix/vectors.hpp"

namespace actorflow::cpu {

/// Whether the build and the processor have it, and `ACTORFLOW_AVX512` was not 0 at the start.
extern const bool uses_avx512;

/// Calls `loops`, with all that can be inlined into them compiled for AVX-512.
template <class Loops, class... Arguments>
#ifdef __AVX2__
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw"), gnu::flatten]]
#endif
void call_with_avx512(const Loops& loops, Arguments... arguments) {
  loops(arguments...);
}

/// `loops`, in the widest vectors there are if they work on floats.
template <class T = float, class Loops>
auto with_widest_vectors(Loops loops) {
  if constexpr (std::is_same_v<T, float>) {
    return [loops](auto... arguments) {
      uses_avx512 ? call_with_avx512(loops, arguments...) : loops(arguments...);
    };
  } else {
    return loops;
  }
}

/// Calls `loops` with the floats in the widest vector, as an `std::integral_constant`.
template <class Loops>
void with_most_lanes(const Loops& loops) {
  if (uses_avx512) return call_with_avx512(loops, std::integral_constant<int, 16>{});
  loops(std::integral_constant<int, native_lanes>{});
}

}  // namespace actorflow::cpu
