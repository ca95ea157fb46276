// The binary kernels that are rare, or gain nothing from vectors: one loop each, in the wide types.
#include <cmath>

#include "kernels/cpu/elementwise.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

constexpr int64_t unvectorized = 40;

template <class T, class Function>
BinaryLoop scalar_loop(Function function) {
  return [function](const void* first, int64_t a_step, const void* second, int64_t b_step,
                    void* out, int64_t count) {
    const auto* a = static_cast<const T*>(first);
    const auto* b = static_cast<const T*>(second);
    auto* y = static_cast<decltype(function(*a, *b))*>(out);
    for (int64_t i = 0; i < count; ++i, a += a_step, b += b_step) y[i] = function(*a, *b);
  };
}

template <class TypeList, class Function>
KernelFactory scalar(TypeList types, Function function) {
  return typed_wide(types, [=]<class T>(const KernelSetup& setup) {
    return binary_kernel(setup, scalar_loop<T>(function), unvectorized);
  });
}

/// Whether `b` is -1, by which dividing the lowest integer would trap. Throws if it is 0.
template <std::integral T>
bool is_minus_one(T b) {
  require(b != 0, "integer division by zero");
  return std::is_signed_v<T> && b == static_cast<T>(-1);
}

constexpr auto truncate_mod = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return is_minus_one(b) ? 0 : a % b;
  } else {
    return std::fmod(a, b);
  }
};

constexpr auto truncate_div = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return is_minus_one(b) ? minus(T{0}, a) : a / b;
  } else {
    return std::trunc(a / b);
  }
};

constexpr auto floor_mod = []<class T>(T a, T b) -> T {
  const T remainder = truncate_mod(a, b);
  return remainder != 0 && (remainder > 0) != (b > 0) ? plus(remainder, b) : remainder;
};

constexpr auto floor_div = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return truncate_div(a, b) - (truncate_mod(a, b) != 0 && (a > 0) != (b > 0) ? 1 : 0);
  } else {
    return std::floor(a / b);
  }
};

constexpr auto divide = []<class T>(T a, T b) -> T {
  if constexpr (std::is_integral_v<T>) {
    return truncate_div(a, b);
  } else {
    return a / b;
  }
};

constexpr auto power = []<class T>(T base, T exponent) -> T {
  if constexpr (std::is_integral_v<T>) {
    require(std::cmp_greater_equal(exponent, 0), "an integer cannot be raised to a negative power");
    T result = 1;
    for (; exponent > 0; exponent /= 2, base = times(base, base)) {
      if (exponent % 2 == 1) result = times(result, base);
    }
    return result;
  } else {
    // Losses, GELU and their gradients ask for these, and the library is many times slower.
    if (exponent == T{1}) return base;
    if (exponent == T{2}) return base * base;
    return exponent == T{3} ? base * base * base : std::pow(base, exponent);
  }
};

constexpr auto x_log1p_y = []<class T>(T x, T y) -> T {
  if constexpr (is_complex_v<T>) {
    return x == T{} ? T{} : x * std::log(T{1} + y);
  } else {
    return x == 0 ? 0 : x * std::log1p(y);
  }
};

/// `shift(x, distance)`, with the distance held below the bits of the op's own dtype.
template <class Shift>
KernelFactory shifting(Shift shift) {
  return [shift](const KernelSetup& setup) {
    const auto limited = [shift, most = 8 * size_of(setup.dtype(0)) - 1]<class T>(T x, T by) {
      return static_cast<T>(shift(x, std::clamp(by, T{0}, static_cast<T>(most))));
    };
    return scalar(wide_integer_types, limited)(setup);
  };
}

}  // namespace

std::vector<KernelDef> scalar_binary_kernels() {
  constexpr auto inexact_types = float_types + complex_types;
  return {
      {"Atan2", scalar(float_types, [](auto y, auto x) { return std::atan2(y, x); })},
      {"BitwiseAnd", scalar(wide_integer_types, std::bit_and{})},
      {"BitwiseOr", scalar(wide_integer_types, std::bit_or{})},
      {"BitwiseXor", scalar(wide_integer_types, std::bit_xor{})},
      {"Complex", scalar(float_types,
                         [](auto x, auto y) {
                           return std::complex{x, y};
                         })},
      {"Div", scalar(wide_number_types, divide)},
      {"FloorDiv", scalar(wide_real_types, floor_div)},
      {"FloorMod", scalar(wide_real_types, floor_mod)},
      {"LeftShift", shifting([](auto x, auto by) { return static_cast<uint64_t>(x) << by; })},
      {"Mod", scalar(wide_real_types, truncate_mod)},
      {"Pow", scalar(wide_number_types, power)},
      {"RightShift", shifting([](auto x, auto by) { return x >> by; })},
      {"TruncateDiv", scalar(wide_real_types, truncate_div)},
      {"TruncateMod", scalar(wide_real_types, truncate_mod)},
      {"Xdivy", scalar(inexact_types, []<class T>(T x, T y) { return x == T{} ? T{} : x / y; })},
      {"Xlog1py", scalar(inexact_types, x_log1p_y)},
      {"Xlogy",
       scalar(inexact_types, []<class T>(T x, T y) { return x == T{} ? T{} : x * std::log(y); })},
  };
}

}  // namespace actorflow::cpu
