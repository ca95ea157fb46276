// The innermost loops of a float32 matrix product: a few rows of the result.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/cpu/matrix/lookahead.hpp"

namespace actorflow::cpu {

inline constexpr int64_t most_strip_rows = 6;
/// Rows of a multiple of this are whole vectors for any kernel.
inline constexpr int64_t most_lanes = 16;

/// How many of the `remaining` rows the next strip takes. One or two would leave multipliers idle.
inline int64_t next_strip_rows(int64_t remaining) {
  return remaining == 7 || remaining == 8 ? 4 : std::min(remaining, most_strip_rows);
}

/// [rows, depth] times [depth, columns]. Each element is summed in order of depth, from zero.
struct Strip {
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;

  const float* a = nullptr;
  int64_t a_row = 0;
  int64_t a_step = 1;
  /// In panels of columns, which are `b_panel` apart. Rows are read in whole vectors.
  const float* b = nullptr;
  int64_t b_step = 0;
  int64_t b_panel = 0;
  float* c = nullptr;
  int64_t c_row = 0;
  /// Whether the sums are added to what is there.
  bool adds = false;
  Lookahead* ahead = nullptr;
};

struct StripKernel {
  int64_t panel_width;
  void (*multiply)(const Strip&);
};

/// The widest that this processor runs. All that fuse multiplying and adding give the same bits.
const StripKernel& strip_kernel();

/// Any number of rows, in strips that follow `first`, with subnormal numbers taken as zero.
void multiply_rows(Strip first, int64_t rows);

}  // namespace actorflow::cpu
