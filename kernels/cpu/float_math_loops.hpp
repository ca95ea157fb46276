// The functions of float_math.hpp, on vectors of ACTORFLOW_LANES floats, in the namespace
// ACTORFLOW_LANES_NAMESPACE. A source file defines those two, and includes this once.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/matrix/vectors.hpp"

namespace actorflow::cpu::ACTORFLOW_LANES_NAMESPACE {

inline constexpr int lanes = ACTORFLOW_LANES;
using Floats = VectorOf<lanes>::type;
using Words [[gnu::vector_size(sizeof(Floats))]] = uint32_t;

inline Floats splat(float x) { return x - Floats{}; }

/// A NaN stays one.
inline Floats clamped(Floats x, Floats least, Floats most) {
#if defined(__AVX__) && ACTORFLOW_LANES == 8
  return __builtin_ia32_minps256(most, __builtin_ia32_maxps256(least, x));
#else
  return least > x ? least : (most < x ? most : x);
#endif
}

/// These functions are long chains, and a processor overlaps too few of them by itself. So each
/// stage is done for several vectors before the next.
inline constexpr int64_t group_size = 4;
inline constexpr int64_t group_lanes = group_size * lanes;
using Group = std::array<Floats, group_size>;

template <class Function, class... Groups>
[[gnu::always_inline]] inline Group each(const Function& function, const Groups&... groups) {
  Group result;
#pragma GCC unroll 4
  for (int64_t i = 0; i < group_size; ++i) result[i] = function(groups[i]...);
  return result;
}

template <size_t Count>
[[gnu::always_inline]] inline Group polynomial(const std::array<float, Count>& terms,
                                               const Group& x) {
  Group sum = each([&] { return splat(terms[0]); });
#pragma GCC unroll 16
  for (size_t i = 1; i < Count; ++i)
    sum = each([&](Floats so_far, Floats own) { return so_far * own + terms[i]; }, sum, x);
  return sum;
}

/// e^x is 2^(n - 1) times 2 e^r, where r is within half of ln 2. Halving the power keeps it a float
/// up to the overflow, and makes it 0 at the lower bound.
[[gnu::always_inline]] inline Group exponential(Group x) {
  constexpr float rounder = 0x1.8p23F + 126;
  constexpr std::array twice_exp{0.0027628941F, 0.016737564F, 0.083336785F, 0.3333304F,
                                 0.9999999F,    2.0F,         2.0F};
  x = each([](Floats own) { return clamped(own, splat(-87.3F), splat(89.0F)); }, x);
  const Group shifted = each([](Floats own) { return own * 1.44269504F + rounder; }, x);
  const Group n = each([](Floats own) { return own - rounder; }, shifted);
  x = each([](Floats own, Floats whole) { return own - whole * 0.693359375F; }, x, n);
  x = each([](Floats own, Floats whole) { return own + whole * 2.12194440e-4F; }, x, n);
  return each(
      [](Floats twice, Floats bits) {
        return twice * __builtin_bit_cast(Floats, __builtin_bit_cast(Words, bits) << 23);
      },
      polynomial(twice_exp, x), shifted);
}

/// Never inlined, so that every element goes through the same instructions.
template <class Function>
[[gnu::noinline, gnu::flatten]] void map_groups(const float* in, float* out, int64_t count,
                                                const Function& function) {
  for (int64_t first = 0; first < count; first += group_lanes) {
    Group values;
#pragma GCC unroll 4
    for (int64_t i = 0; i < group_size; ++i) values[i] = load_floats<lanes>(in + first + i * lanes);
    values = function(values);
#pragma GCC unroll 4
    for (int64_t i = 0; i < group_size; ++i) store_floats(values[i], out + first + i * lanes);
  }
}

template <class Function>
void map(const float* in, float* out, int64_t count, const Function& function) {
  const int64_t whole = count / group_lanes * group_lanes;
  map_groups(in, out, whole, function);
  if (whole == count) return;
  std::array<float, group_lanes> rest{};
  std::copy(in + whole, in + count, rest.begin());
  map_groups(rest.data(), rest.data(), group_lanes, function);
  std::copy_n(rest.begin(), count - whole, out + whole);
}

inline void exp(const float* in, float* out, int64_t count) {
  map(in, out, count, [](const Group& x) { return exponential(x); });
}

inline void sigmoid(const float* in, float* out, int64_t count) {
  map(in, out, count, [](const Group& x) {
    return each([](Floats power) { return 1 / (1 + power); },
                exponential(each([](Floats own) { return -own; }, x)));
  });
}

/// For z >= 0, erfc(z) is t exp(p(t) - z z) with t = 2 / (2 + z). The polynomial is a least-squares
/// fit that is within 6e-8 wherever a float's erfc is not 0.
inline void erfc(const float* in, float* out, int64_t count) {
  static constexpr std::array terms{0.152169358F,  -0.720150423F,  1.2489759F,    -0.818534171F,
                                    0.0203561048F, -0.0518682664F, 0.0525361619F, 0.382923614F,
                                    0.99906054F,   -1.26546877F};
  map(in, out, count, [](const Group& x) {
    const Group t = each(
        [](Floats own) {
          return 2 / (2 + __builtin_bit_cast(Floats, __builtin_bit_cast(Words, own) & 0x7fffffff));
        },
        x);
    const Group exponent =
        each([](Floats sum, Floats own) { return sum - own * own; }, polynomial(terms, t), x);
    const Group tail = each([](Floats a, Floats b) { return a * b; }, t, exponential(exponent));
    return each([](Floats own, Floats part) { return own < 0 ? 2 - part : part; }, x, tail);
  });
}

}  // namespace actorflow::cpu::ACTORFLOW_LANES_NAMESPACE
