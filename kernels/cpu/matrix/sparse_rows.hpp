// The innermost loops of a product that skips zeros: each element of the left operand that is not
// one adds its multiple of a row of a panel, which stays in the first cache.
#pragma once

#include "kernels/cpu/matrix/lookahead.hpp"
#include "kernels/cpu/matrix/packing.hpp"

namespace actorflow::cpu {

/// A panel has this many rows at most, so that one word tells which of them count.
inline constexpr int64_t sparse_depth = 64;

/// Its width is whole vectors, whose sums all stay in registers.
struct SparsePanel {
  static SparsePanel of_this_processor();

  int64_t lanes;
  int64_t most_width;
};

/// A bit for each of up to `sparse_depth` elements that is not zero.
uint64_t nonzero_bits(const float* elements, int64_t count);

struct SparseRows {
  int64_t rows;
  /// For each row, `sparse_depth` floats and their `nonzero_bits`.
  const float* left;
  int64_t left_row;
  const uint64_t* bits;
  /// Set in every row's bits.
  uint64_t forced_bits;

  const float* panel;
  int64_t width;
  /// Dense, or null for zeros.
  const float* sums_so_far;
  float* sums;
  int64_t sums_row;
  /// Fetched evenly between the rows.
  Lookahead* ahead;
};

void multiply_sparse_rows(const SparseRows& work);

bool are_finite(const float* elements, int64_t count);

}  // namespace actorflow::cpu
