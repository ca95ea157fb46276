// A strip's loops, for any width of vector. All are inlined, so that they are compiled for the
// instruction set of the function that calls them.
#pragma once

#include <array>

#include "kernels/cpu/matrix/strip.hpp"
#include "kernels/cpu/matrix/vectors.hpp"

namespace actorflow::cpu {

template <class Vector, size_t Rows, size_t Vectors>
[[gnu::always_inline]] inline void add_step(std::array<std::array<Vector, Vectors>, Rows>& sums,
                                            const float* a, int64_t a_row, const float* b) {
  std::array<Vector, Vectors> right;
#pragma GCC unroll 4
  for (size_t v = 0; v < Vectors; ++v)
    std::memcpy(&right[v], b + v * sizeof(Vector) / sizeof(float), sizeof(Vector));
#pragma GCC unroll 6
  for (int64_t row = 0; row < int64_t{Rows}; ++row) {
    const float factor = a[row * a_row];
#pragma GCC unroll 4
    for (size_t v = 0; v < Vectors; ++v) sums[row][v] += right[v] * factor;
  }
}

/// Keeps all its sums in registers. `c` has room for whole vectors.
template <int Lanes, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_tile(const Strip& s, const float* b, float* c,
                                                 int64_t c_row, bool adds) {
  using Vector = typename VectorOf<Lanes>::type;
  std::array<std::array<Vector, Vectors>, Rows> sums{};
  const int64_t a_row = s.a_row;
  const int64_t a_step = s.a_step;
  const int64_t b_step = s.b_step;
  const float* a = s.a;
  // About as fast as one core gets lines from memory.
  constexpr int steps_a_line = Vectors > 2 ? 1 : 2;
  const int64_t lines =
      s.ahead == nullptr ? 0 : std::min(s.ahead->remaining(), s.depth / steps_a_line);
  const uintptr_t* line = lines > 0 ? s.ahead->take(lines) : nullptr;
  for (const uintptr_t* end = line + lines; line != end; ++line) {
    Lookahead::fetch(*line);
#pragma GCC unroll 2
    for (int i = 0; i < steps_a_line; ++i, a += a_step, b += b_step) add_step(sums, a, a_row, b);
  }
#pragma GCC unroll 2
  for (int64_t left = s.depth - lines * steps_a_line; left > 0; --left, a += a_step, b += b_step)
    add_step(sums, a, a_row, b);
#pragma GCC unroll 6
  for (int row = 0; row < Rows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      float* place = c + row * c_row + v * Lanes;
      Vector total = sums[row][v];
      if (adds) {
        Vector before;
        std::memcpy(&before, place, sizeof before);
        total += before;
      }
      std::memcpy(place, &total, sizeof total);
    }
  }
}

/// The last panel, when it has fewer columns than `Vectors` hold.
template <int Lanes, int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_rest(const Strip& s, const float* b, float* c,
                                                 int64_t columns) {
  constexpr int64_t width = Lanes * Vectors;
  if constexpr (Vectors > 1) {
    if (columns <= width - Lanes) return multiply_rest<Lanes, Rows, Vectors - 1>(s, b, c, columns);
  }
  std::array<float, Rows * width> padded;
  const bool is_whole = columns == width;
  multiply_tile<Lanes, Rows, Vectors>(s, b, is_whole ? c : padded.data(),
                                      is_whole ? s.c_row : width, is_whole && s.adds);
  for (int64_t row = 0; row < Rows && !is_whole; ++row) {
    float* to = c + row * s.c_row;
    const float* from = padded.data() + row * width;
    for (int64_t i = 0; i < columns; ++i) to[i] = s.adds ? from[i] + to[i] : from[i];
  }
}

template <int Lanes, int Vectors, int Rows = most_strip_rows>
[[gnu::always_inline]] inline void multiply_strip(const Strip& s) {
  if constexpr (Rows > 1) {
    if (s.rows < Rows) return multiply_strip<Lanes, Vectors, Rows - 1>(s);
  }
  constexpr int64_t width = Lanes * Vectors;
  const float* b = s.b;
  int64_t column = 0;
  for (; column + width <= s.columns; column += width, b += s.b_panel) {
    multiply_tile<Lanes, Rows, Vectors>(s, b, s.c + column, s.c_row, s.adds);
  }
  if (column < s.columns)
    multiply_rest<Lanes, Rows, Vectors>(s, b, s.c + column, s.columns - column);
}

}  // namespace actorflow::cpu
