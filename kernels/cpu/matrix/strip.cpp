#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/matrix/strip_loops.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace actorflow::cpu {
namespace {

/// 12 of 16 registers hold sums.
void multiply_natively(const Strip& strip) { multiply_strip<native_lanes, 2>(strip); }
constexpr StripKernel native{2 * native_lanes, multiply_natively};

#ifdef __AVX2__
/// 24 of 32 do.
[[gnu::target("avx512f")]] void multiply_widely(const Strip& strip) {
  multiply_strip<16, 4>(strip);
}
constexpr StripKernel wide{64, multiply_widely};
#endif

}  // namespace

const StripKernel& strip_kernel() {
#ifdef __AVX2__
  if (uses_avx512) return wide;
#endif
  return native;
}

void multiply_rows(Strip first, int64_t rows) {
  const StripKernel& kernel = strip_kernel();
  [[maybe_unused]] const FlushSubnormals flush;
  for (Strip& strip = first; rows > 0; rows -= strip.rows) {
    strip.rows = next_strip_rows(rows);
    kernel.multiply(strip);
    strip.a += strip.rows * strip.a_row;
    strip.c += strip.rows * strip.c_row;
  }
}

}  // namespace actorflow::cpu
