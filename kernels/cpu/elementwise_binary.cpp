#include <cmath>

#include "kernels/cpu/elementwise.hpp"
#include "kernels/cpu/strided.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

template <class T>
T floor_mod(T a, T b) {
  T remainder{};
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "integer division by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return 0;  // The lowest integer would trap.
    remainder = static_cast<T>(a % b);
  } else {
    remainder = std::fmod(a, b);
  }
  return remainder != 0 && (remainder > 0) != (b > 0) ? plus(remainder, b) : remainder;
}

template <class T>
T floor_div(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    require(b != 0, "integer division by zero");
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return minus(T{0}, a);
    return static_cast<T>(a / b - (a % b != 0 && (a > 0) != (b > 0) ? 1 : 0));
  } else {
    return std::floor(a / b);
  }
}

template <class T>
T power(T base, T exponent) {
  if constexpr (std::is_integral_v<T>) {
    require(std::cmp_greater_equal(exponent, 0), "an integer cannot be raised to a negative power");
    T result = 1;
    for (; exponent > 0; exponent /= 2, base = times(base, base)) {
      if (exponent % 2 == 1) result = times(result, base);
    }
    return result;
  } else {
    return std::pow(base, exponent);
  }
}

constexpr auto add_n = []<class T>(const KernelSetup& setup) {
  return [terms = setup.input_count()](KernelContext& c) {
    const T* first = c.in<T>(0);
    T* out = c.out<T>(0, {0});
    c.parallel_for(c.input(0).size(), static_cast<int64_t>(terms), [&](int64_t begin, int64_t end) {
      if (out != first) std::copy(first + begin, first + end, out + begin);
      for (size_t term = 1; term < terms; ++term) {
        const T* x = c.in<T>(term);
        for (int64_t i = begin; i < end; ++i) out[i] = plus(out[i], x[i]);
      }
    });
  };
};

template <class T>
Kernel select_as(const StridedWalk<4>& walk) {
  return [walk](KernelContext& c) {
    const bool* condition = c.in<bool>(0);
    const T* a = c.in<T>(1);
    const T* b = c.in<T>(2);
    T* out = c.out<T>();
    c.parallel_for(walk.count(), 4, [&](int64_t begin, int64_t end) {
      const auto step = walk.steps();
      walk.visit(begin, end, [&](const auto& at, int64_t length) {
        for (int64_t i = 0; i < length; ++i) {
          out[at[3] + i] =
              condition[at[0] + i * step[0]] ? a[at[1] + i * step[1]] : b[at[2] + i * step[2]];
        }
      });
    });
  };
}

Kernel select(const KernelSetup& setup) {
  const Shape& shape = setup.outputs()[0].shape;
  const auto strides = [&](size_t input) { return broadcast_strides(setup.shape(input), shape); };
  const StridedWalk<4> walk{shape, {strides(0), strides(1), strides(2), dense_strides(shape)}};
  return dispatch(plain_types + Types<std::string>{}, setup.dtype(1),
                  [&]<class T>() { return select_as<T>(walk); });
}

}  // namespace

std::vector<KernelDef> binary_kernels() {
  constexpr auto comparable = number_types + Types<bool, std::string>{};
  constexpr int64_t unvectorized = 40;
  const KernelFactory add = binary(number_types, [](auto a, auto b) { return plus(a, b); });
  return {
      {"AddN", typed(number_types, add_n)},
      {"AddV2", add},
      {"BiasAdd", add},
      {"Sub", binary(number_types, [](auto a, auto b) { return minus(a, b); })},
      {"Mul", binary(number_types, [](auto a, auto b) { return times(a, b); })},
      {"RealDiv", binary(float_types + complex_types, std::divides{}, 2)},
      {"DivNoNan", binary(
                       float_types, [](auto a, auto b) { return b == 0 ? 0 : a / b; }, 2)},
      {"FloorDiv", binary(
                       real_types, [](auto a, auto b) { return floor_div(a, b); }, unvectorized)},
      {"FloorMod", binary(
                       real_types, [](auto a, auto b) { return floor_mod(a, b); }, unvectorized)},
      {"Pow", binary(
                  real_types, [](auto a, auto b) { return power(a, b); }, unvectorized)},
      {"Maximum", binary(real_types, [](auto a, auto b) { return larger(a, b); })},
      {"Minimum", binary(real_types, [](auto a, auto b) { return smaller(a, b); })},
      {"SquaredDifference",
       binary(real_types, [](auto a, auto b) { return times(minus(a, b), minus(a, b)); })},
      {"SigmoidGrad", binary(float_types, [](auto y, auto dy) { return dy * y * (1 - y); })},
      {"TanhGrad", binary(float_types, [](auto y, auto dy) { return dy * (1 - y * y); })},
      {"Equal", binary(comparable, std::equal_to{})},
      {"NotEqual", binary(comparable, std::not_equal_to{})},
      {"Less", binary(real_types, std::less{})},
      {"LessEqual", binary(real_types, std::less_equal{})},
      {"Greater", binary(real_types, std::greater{})},
      {"GreaterEqual", binary(real_types, std::greater_equal{})},
      {"LogicalAnd", binary(Types<bool>{}, std::logical_and{})},
      {"LogicalOr", binary(Types<bool>{}, std::logical_or{})},
      {"SelectV2", select},
  };
}

}  // namespace actorflow::cpu
