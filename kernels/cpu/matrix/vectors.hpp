// The compiler's vectors of floats, which become whatever instructions the target has.
#pragma once

#include <cstring>

namespace actorflow::cpu {

template <int Lanes>
struct VectorOf;
template <>
struct VectorOf<4> {
  using type [[gnu::vector_size(16)]] = float;
};
template <>
struct VectorOf<8> {
  using type [[gnu::vector_size(32)]] = float;
};
template <>
struct VectorOf<16> {
  using type [[gnu::vector_size(64)]] = float;
};

#ifdef __AVX__
inline constexpr int native_lanes = 8;
#else
inline constexpr int native_lanes = 4;
#endif

/// As wide as every processor that the build runs on has.
using Floats = VectorOf<native_lanes>::type;

template <int Lanes = native_lanes>
[[gnu::always_inline]] inline typename VectorOf<Lanes>::type load_floats(const float* from) {
  typename VectorOf<Lanes>::type values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

template <class Vector>
[[gnu::always_inline]] inline void store_floats(const Vector& values, float* to) {
  std::memcpy(to, &values, sizeof values);
}

}  // namespace actorflow::cpu
