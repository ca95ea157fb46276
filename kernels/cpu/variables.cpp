// Variables change in place, and each optimizer makes one pass over its variable and slots.
#include <cmath>

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

/// Decaying averages end up as subnormal numbers, on which x86 processors can be a hundred times
/// slower. While this lives, the thread treats them as zero.
class FlushSubnormals {
#ifdef __SSE2__
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | flush_results | flush_operands); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned flush_results = 0x8000;
  static constexpr unsigned flush_operands = 0x40;
  unsigned saved_ = _mm_getcsr();
#endif
};

DType variable_dtype(const KernelSetup& setup) {
  return setup.resource(0, ResourceInfo::Kind::variable).components[0].dtype;
}

Kernel read(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { c.set_output(0, c.variable(0)); };
}

Kernel is_initialized(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { *c.out<bool>() = c.is_initialized(0); };
}

Kernel assign(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) { c.assign_variable(0, c.take_input(1)); };
}

template <class Combine>
KernelFactory accumulate(Combine combine) {
  return [combine](const KernelSetup& setup) {
    return dispatch(number_types + half_types, variable_dtype(setup), [&]<class T>() -> Kernel {
      using Wide = std::conditional_t<is_half_v<T>, float, T>;
      return [combine](KernelContext& c) {
        auto* variable = static_cast<T*>(c.mutable_variable(0));
        const T* change = c.in<T>(1);
        c.parallel_for(c.input(1).size(), 1, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) {
            variable[i] = static_cast<T>(
                combine(static_cast<Wide>(variable[i]), static_cast<Wide>(change[i])));
          }
        });
      };
    });
  };
}

template <class T, size_t Count, class Rule, size_t... Index>
void update_range(Rule rule, std::array<T*, Count> state, const T* gradient, int64_t begin,
                  int64_t end, std::index_sequence<Index...> /*indices*/) {
  [[maybe_unused]] const FlushSubnormals flush;
  using Wide = std::conditional_t<is_half_v<T>, float, T>;
  for (int64_t i = begin; i < end; ++i) {
    std::array<Wide, Count> values{static_cast<Wide>(state[Index][i])...};
    rule(static_cast<Wide>(gradient[i]), values[Index]...);
    ((state[Index][i] = static_cast<T>(values[Index])), ...);
  }
}

/// An update whose first `Count` inputs are a variable and its slots. `make_rule(scalar, flag)`
/// gives a function of one element of the gradient and of each of those, where `scalar(i)` reads
/// input `i` and `flag` is the attribute `flag_name`.
template <size_t Count, class MakeRule>
KernelFactory update(size_t gradient_input, MakeRule make_rule, std::string_view flag_name = {}) {
  return [=](const KernelSetup& setup) {
    const bool flag = setup.attrs().get_or(flag_name, false);
    return dispatch(float_types + half_types, variable_dtype(setup), [&]<class T>() -> Kernel {
      using Wide = std::conditional_t<is_half_v<T>, float, T>;
      return [=](KernelContext& c) {
        std::array<T*, Count> state{};
        for (size_t i = 0; i < Count; ++i) state[i] = static_cast<T*>(c.mutable_variable(i));
        const auto scalar = [&](size_t input) {
          return c.input(input).cast(dtype_of<Wide>).template item<Wide>();
        };
        const auto rule = make_rule(scalar, flag);
        const T* gradient = c.in<T>(gradient_input);
        c.parallel_for(c.variable(0).size(), 2 * Count, [&](int64_t begin, int64_t end) {
          update_range(rule, state, gradient, begin, end, std::make_index_sequence<Count>{});
        });
      };
    });
  };
}

constexpr auto gradient_descent = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(1)](auto gradient, auto& weight) { weight -= rate * gradient; };
};

constexpr auto momentum = [](auto scalar, bool nesterov) {
  return
      [nesterov, rate = scalar(2), keep = scalar(4)](auto gradient, auto& weight, auto& velocity) {
        velocity = velocity * keep + gradient;
        weight -= rate * (nesterov ? gradient + keep * velocity : velocity);
      };
};

constexpr auto adagrad = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(2)](auto gradient, auto& weight, auto& squares) {
    squares += gradient * gradient;
    weight -= rate * gradient / std::sqrt(squares);
  };
};

constexpr auto rms_prop = [](auto scalar, bool /*flag*/) {
  return [rate = scalar(3), decay = scalar(4), keep = scalar(5), epsilon = scalar(6)](
             auto gradient, auto& weight, auto& mean_square, auto& velocity) {
    mean_square += (gradient * gradient - mean_square) * (1 - decay);
    velocity = velocity * keep + rate * gradient / std::sqrt(mean_square + epsilon);
    weight -= velocity;
  };
};

constexpr auto adam = [](auto scalar, bool nesterov) {
  return [nesterov, rate = scalar(5) * std::sqrt(1 - scalar(4)) / (1 - scalar(3)),
          beta1 = scalar(6), beta2 = scalar(7),
          epsilon = scalar(8)](auto gradient, auto& weight, auto& m, auto& v) {
    m += (gradient - m) * (1 - beta1);
    v += (gradient * gradient - v) * (1 - beta2);
    weight -= rate * (nesterov ? m * beta1 + (1 - beta1) * gradient : m) / (std::sqrt(v) + epsilon);
  };
};

}  // namespace

std::vector<KernelDef> variable_kernels() {
  return {
      {"ReadVariableOp", read},
      {"VarIsInitializedOp", is_initialized},
      {"AssignVariableOp", assign},
      {"AssignAddVariableOp", accumulate([](auto a, auto b) { return plus(a, b); })},
      {"AssignSubVariableOp", accumulate([](auto a, auto b) { return minus(a, b); })},
      {"ResourceApplyAdagrad", update<2>(3, adagrad)},
      {"ResourceApplyAdam", update<3>(9, adam, "use_nesterov")},
      {"ResourceApplyGradientDescent", update<1>(2, gradient_descent)},
      {"ResourceApplyMomentum", update<2>(3, momentum, "use_nesterov")},
      {"ResourceApplyRMSProp", update<3>(7, rms_prop)},
  };
}

}  // namespace actorflow::cpu
