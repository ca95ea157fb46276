#include "kernels/cpu/float_math.hpp"

#include "kernels/cpu/avx512.hpp"

#ifdef __AVX__
#define ACTORFLOW_LANES 8
#else
#define ACTORFLOW_LANES 4
#endif
#define ACTORFLOW_LANES_NAMESPACE native
#include "kernels/cpu/float_math_loops.hpp"

namespace actorflow::cpu {
namespace {

/// Fewer would mostly be padding.
bool suits_avx512(int64_t count) { return uses_avx512 && count > native::group_lanes; }

}  // namespace

void exp_of_floats(const float* in, float* out, int64_t count) {
  (suits_avx512(count) ? avx512::exp_of_floats : native::exp)(in, out, count);
}

void sigmoid_of_floats(const float* in, float* out, int64_t count) {
  (suits_avx512(count) ? avx512::sigmoid_of_floats : native::sigmoid)(in, out, count);
}

void erfc_of_floats(const float* in, float* out, int64_t count) {
  (suits_avx512(count) ? avx512::erfc_of_floats : native::erfc)(in, out, count);
}

}  // namespace actorflow::cpu
