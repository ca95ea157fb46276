#include "kernels/cpu/matrix/sparse_rows.hpp"

#include <array>
#include <bit>

#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/subnormals.hpp"
#include "kernels/prefetch.hpp"

namespace actorflow::cpu {
namespace {

/// The panel must stay in the first cache, and AVX2 has 16 registers.
constexpr int most_vectors(int lanes) { return lanes == 16 ? 8 : 13; }

template <int Lanes, int Vectors = most_vectors(Lanes)>
void multiply_at_width(const SparseRows& work) {
  constexpr int64_t width = int64_t{Lanes} * Vectors;
  if constexpr (Vectors > 1) {
    if (work.width < width) return multiply_at_width<Lanes, Vectors - 1>(work);
  }
  const SparseRows w = work;  // Cannot alias the sums.
  const int64_t lines_a_row = parts_of(w.ahead->remaining(), w.rows);
  for (int64_t row = 0; row < w.rows; ++row) {
    std::array<typename VectorOf<Lanes>::type, Vectors> sums{};
    if (w.sums_so_far != nullptr) {
#pragma GCC unroll 32
      for (int64_t v = 0; v < Vectors; ++v)
        sums[v] = load_floats<Lanes>(w.sums_so_far + row * width + v * Lanes);
    }
    const float* left = w.left + row * w.left_row;
    constexpr int64_t rows_ahead = 4;
#pragma GCC unroll 8
    for (int64_t at = 0; at < sparse_depth; at += Lookahead::line_floats)
      prefetch(left + rows_ahead * w.left_row + at);
    if (w.sums != w.sums_so_far) {
#pragma GCC unroll 8
      for (int64_t at = 0; at < width; at += Lookahead::line_floats)
        prefetch(w.sums + (row + rows_ahead) * w.sums_row + at);
    }
    w.ahead->fetch_next(lines_a_row);
    for (uint64_t bits = w.bits[row] | w.forced_bits; bits != 0; bits &= bits - 1) {
      const int64_t step = std::countr_zero(bits);
      const float factor = left[step];
      const float* right = w.panel + step * width;
#pragma GCC unroll 32
      for (int64_t v = 0; v < Vectors; ++v)
        sums[v] += load_floats<Lanes>(right + v * Lanes) * factor;
    }
#pragma GCC unroll 32
    for (int64_t v = 0; v < Vectors; ++v)
      store_floats(sums[v], w.sums + row * w.sums_row + v * Lanes);
  }
}

}  // namespace

SparsePanel SparsePanel::of_this_processor() {
  const int lanes = uses_avx512 ? 16 : native_lanes;
  return {lanes, int64_t{lanes} * most_vectors(lanes)};
}

uint64_t nonzero_bits(const float* elements, int64_t count) {
  uint64_t bits = 0;
  int64_t i = 0;
#ifdef __AVX__
  for (; i + native_lanes <= count; i += native_lanes) {
    const auto lanes =
        __builtin_ia32_movmskps256(std::bit_cast<Floats>(load_floats(elements + i) != 0));
    bits |= static_cast<uint64_t>(lanes) << i;
  }
#endif
  for (; i < count; ++i) bits |= static_cast<uint64_t>(elements[i] != 0) << i;
  return bits;
}

void multiply_sparse_rows(const SparseRows& work) {
  [[maybe_unused]] const FlushSubnormals flush;
  with_most_lanes([&](auto lanes) { multiply_at_width<lanes>(work); });
}

bool are_finite(const float* elements, int64_t count) {
  constexpr uint32_t exponent = 0x7f800000;
  uint32_t highest = 0;
  for (int64_t i = 0; i < count; ++i)
    highest = std::max(highest, std::bit_cast<uint32_t>(elements[i]) & exponent);
  return highest != exponent;
}

}  // namespace actorflow::cpu
