#include "kernels/cpu/matrix/single_row.hpp"

#include <array>

#include "kernels/cpu/avx512.hpp"

namespace actorflow::cpu {
namespace {

/// Goes along several rows of `b` together, to load and store the sums less often.
void multiply_by_bands(const Strip& strip) {
  float* __restrict c = strip.c;
  const int64_t step = strip.b_step;
  const int64_t columns = strip.columns;
  std::fill_n(c, columns, 0.0F);
  int64_t top = 0;
  for (; top + rows_at_once <= strip.depth; top += rows_at_once) {
    const float* __restrict b = strip.b + top * step;
    std::array<float, rows_at_once> factors;
    for (int64_t i = 0; i < rows_at_once; ++i) factors[i] = strip.a[(top + i) * strip.a_step];
    for (int64_t j = 0; j < columns; ++j) {
      float sum = c[j];
      for (int64_t i = 0; i < rows_at_once; ++i) sum += factors[i] * b[i * step + j];
      c[j] = sum;
    }
  }
  for (; top < strip.depth; ++top) {
    const float factor = strip.a[top * strip.a_step];
    for (int64_t j = 0; j < columns; ++j) c[j] += factor * strip.b[top * step + j];
  }
}

/// Reads `b` in the order of its addresses, which the second cache serves fastest. The
/// sums of a row's first `Held` vectors stay in registers, as do those of its last, which may
/// overlap the one before.
template <int Lanes, int Held>
void multiply_in_order(const Strip& strip) {
  using Vector = typename VectorOf<Lanes>::type;
  constexpr int64_t held_columns = Held * Lanes;
  const int64_t last = strip.columns - Lanes;
  if constexpr (Held > 0) {
    if (last + Lanes <= held_columns) return multiply_in_order<Lanes, Held - 1>(strip);
  }
  float* c = strip.c;
  const float* b = strip.b;
  const float* a = strip.a;
  const int64_t a_step = strip.a_step;
  const int64_t b_step = strip.b_step;
  std::array<Vector, Held + 1> sums{};
  for (int64_t j = held_columns; j < last; j += Lanes) store_floats(Vector{}, c + j);
  for (int64_t left = strip.depth; left > 0; --left, a += a_step, b += b_step) {
    const float factor = *a;
#pragma GCC unroll 16
    for (int v = 0; v < Held; ++v) sums[v] += factor * load_floats<Lanes>(b + v * Lanes);
#pragma GCC unroll 4
    for (int64_t j = held_columns; j < last; j += Lanes)
      store_floats(load_floats<Lanes>(c + j) + factor * load_floats<Lanes>(b + j), c + j);
    sums[Held] += factor * load_floats<Lanes>(b + last);
  }
#pragma GCC unroll 16
  for (int v = 0; v < Held; ++v) store_floats(sums[v], c + v * Lanes);
  store_floats(sums[Held], c + last);
}

}  // namespace

void multiply_single_row(const Strip& strip) {
  if (uses_avx512 && strip.columns >= most_lanes)
    return call_with_avx512([&strip] { multiply_in_order<most_lanes, 15>(strip); });
  // In a wider row, too many of the sums would go through memory.
  constexpr int64_t most_columns = 32 * native_lanes;
  if (strip.columns >= native_lanes && strip.columns <= most_columns)
    return multiply_in_order<native_lanes, 12>(strip);
  multiply_by_bands(strip);
}

}  // namespace actorflow::cpu
