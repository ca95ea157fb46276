#include "kernels/cpu/elementwise.hpp"
#include "kernels/cpu/variants.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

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
T conjugated(T x) {
  if constexpr (is_complex_v<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

constexpr auto inexact_types = float_types + complex_types;

/// Zero where `b` is, whatever `function(a, b)` gives.
template <class Function>
KernelFactory zero_by_second(Function function) {
  return binary(
      inexact_types, [function]<class T>(T a, T b) { return b == T{} ? T{} : function(a, b); }, 2);
}

constexpr auto squared_difference = [](auto a, auto b) {
  return times(conjugated(minus(a, b)), minus(a, b));
};

// Of a function's result and the gradient that arrives. TensorFlow's sigmoid and tanh leave it to
// their callers to conjugate.
constexpr auto reciprocal_grad = []<class T>(T y, T dy) { return -dy * conjugated(y * y); };
constexpr auto rsqrt_grad = []<class T>(T y, T dy) {
  return T{-0.5} * (dy * conjugated(y)) * conjugated(y * y);
};
constexpr auto sigmoid_grad = []<class T>(T y, T dy) { return dy * y * (T{1} - y); };
constexpr auto sqrt_grad = []<class T>(T y, T dy) { return T{0.5} * dy / conjugated(y); };
constexpr auto tanh_grad = []<class T>(T y, T dy) { return dy * (T{1} - y * y); };

/// The shape rule has the answer where the shapes do not broadcast.
KernelFactory equality(KernelFactory compare) {
  return [compare = std::move(compare)](const KernelSetup& setup) {
    return setup.outputs()[0].value.has_value() ? known_outputs(setup) : compare(setup);
  };
}

KernelFactory or_joining_strings(KernelFactory add) {
  return [add = std::move(add)](const KernelSetup& setup) {
    if (setup.dtype(0) != DType::string) return add(setup);
    return binary_kernel(setup, binary_loop<std::string>(std::plus<std::string>{}), 100);
  };
}

}  // namespace

std::vector<KernelDef> binary_kernels() {
  constexpr auto comparable = number_types + Types<bool, std::string>{};
  const KernelFactory add = binary(number_types, [](auto a, auto b) { return plus(a, b); });
  return {
      {"Add", or_joining_strings(add)},
      {"AddN", or_sum_of_variants(typed(number_types, add_n))},
      {"AddV2", add},
      {"Sub", binary(number_types, [](auto a, auto b) { return minus(a, b); })},
      {"Mul", binary(number_types, [](auto a, auto b) { return times(a, b); })},
      {"MulNoNan", zero_by_second(std::multiplies{})},
      {"RealDiv", binary(inexact_types, std::divides{}, 2)},
      {"DivNoNan", zero_by_second(std::divides{})},
      {"Maximum", binary(real_types, [](auto a, auto b) { return larger(a, b); })},
      {"Minimum", binary(real_types, [](auto a, auto b) { return smaller(a, b); })},
      {"SquaredDifference", widened(binary(wide_number_types, squared_difference), widen_small)},
      {"ReciprocalGrad", zero_by_second(reciprocal_grad)},
      {"RsqrtGrad", zero_by_second(rsqrt_grad)},
      {"SigmoidGrad", binary(inexact_types, sigmoid_grad)},
      {"SqrtGrad", zero_by_second(sqrt_grad)},
      {"TanhGrad", binary(inexact_types, tanh_grad)},
      {"Equal", equality(binary(comparable, std::equal_to{}))},
      {"NotEqual", equality(binary(comparable, std::not_equal_to{}))},
      {"Less", binary(real_types, std::less{})},
      {"LessEqual", binary(real_types, std::less_equal{})},
      {"Greater", binary(real_types, std::greater{})},
      {"GreaterEqual", binary(real_types, std::greater_equal{})},
      {"LogicalAnd", binary(Types<bool>{}, std::logical_and{})},
      {"LogicalOr", binary(Types<bool>{}, std::logical_or{})},
  };
}

}  // namespace actorflow::cpu
