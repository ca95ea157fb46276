// What is shared with other files is included first, so that it is not compiled for AVX-512.
#include <algorithm>
#include <array>

#include "kernels/cpu/float_math.hpp"
#include "kernels/cpu/matrix/vectors.hpp"

#if defined(__AVX2__) && !defined(__clang__)
#pragma GCC target("avx512f,avx512vl,avx512dq,avx512bw")
#endif

#define ACTORFLOW_LANES 16
#define ACTORFLOW_LANES_NAMESPACE avx512
#include "kernels/cpu/float_math_loops.hpp"

namespace actorflow::cpu::avx512 {

void exp_of_floats(const float* in, float* out, int64_t count) { exp(in, out, count); }
void sigmoid_of_floats(const float* in, float* out, int64_t count) { sigmoid(in, out, count); }
void erfc_of_floats(const float* in, float* out, int64_t count) { erfc(in, out, count); }

}  // namespace actorflow::cpu::avx512
