#include <cmath>

#include "kernels/cpu/eigen.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

constexpr int64_t transcendental = 8;

constexpr auto negate = []<class T>(T x) -> T {
  if constexpr (std::is_integral_v<T>) return minus(T{0}, x);
  return -x;
};

constexpr auto absolute = []<class T>(T x) -> T {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x > 0 ? x : minus(T{0}, x);
};

constexpr auto sign = []<class T>(T x) -> T {
  if constexpr (std::is_signed_v<T>) {
    if (x < 0) return -1;
  }
  return x > 0 ? T{1} : x;
};

constexpr auto exponential = [](auto y, auto x) {
  y = x;
  exponentiate(y);
};

Kernel cast(const KernelSetup& setup) {
  const DType to = setup.outputs()[0].dtype;
  if (setup.dtype(0) == to) return [](KernelContext& c) { c.set_output(0, c.take_input(0)); };
  return unary_kernel(setup, converter(setup.dtype(0), to), 1);
}

}  // namespace

std::vector<KernelDef> unary_kernels() {
  return {
      {"Abs", unary(real_types, absolute)},
      {"Cast", cast},
      {"Cos", vectorized([](auto y, auto x) { y = x.cos(); }, transcendental)},
      {"Exp", vectorized(exponential, transcendental)},
      {"Floor", unary(float_types, [](auto x) { return std::floor(x); })},
      {"Log", vectorized([](auto y, auto x) { y = x.log(); }, transcendental)},
      {"Log1p", vectorized([](auto y, auto x) { y = x.log1p(); }, transcendental)},
      {"LogicalNot", unary(Types<bool>{}, [](bool x) { return !x; })},
      {"Neg", unary(number_types, negate)},
      {"Reciprocal", unary(
                         float_types, [](auto x) { return 1 / x; }, 2)},
      {"Rsqrt", unary(
                    float_types, [](auto x) { return 1 / std::sqrt(x); }, 4)},
      {"Sigmoid",
       vectorized([](auto y, auto x) { y = (1 + (-x).exp()).inverse(); }, transcendental)},
      {"Sign", unary(real_types, sign)},
      {"Sin", vectorized([](auto y, auto x) { y = x.sin(); }, transcendental)},
      {"Sqrt", unary(
                   float_types, [](auto x) { return std::sqrt(x); }, 2)},
      {"Square", unary(number_types, [](auto x) { return times(x, x); })},
      {"Tanh", vectorized([](auto y, auto x) { y = x.tanh(); }, transcendental)},
  };
}

}  // namespace actorflow::cpu
