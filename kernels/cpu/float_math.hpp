// The float32 functions that models spend time in. Each lane's bits depend on that lane alone.
#pragma once

#include <cstdint>

namespace actorflow::cpu {

// In these, `out` may be `in`.

/// Within a unit of the last place, and 0 where the result would be under 1.7e-38.
void exp_of_floats(const float* in, float* out, int64_t count);
void sigmoid_of_floats(const float* in, float* out, int64_t count);
void erfc_of_floats(const float* in, float* out, int64_t count);

/// What those call where the processor allows.
namespace avx512 {
void exp_of_floats(const float* in, float* out, int64_t count);
void sigmoid_of_floats(const float* in, float* out, int64_t count);
void erfc_of_floats(const float* in, float* out, int64_t count);
}  // namespace avx512

}  // namespace actorflow::cpu
