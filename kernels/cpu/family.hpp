// What the CPU kernel families share.
#pragma once

#include "kernels/kernel_registry.hpp"
#include "schema/dispatch.hpp"

namespace actorflow::cpu {

/// For ops whose shape rule works out their outputs in full.
Kernel known_outputs(const KernelSetup& setup);

/// float32 for float16 and bfloat16; any other dtype as it is.
DType widen_half(DType dtype);
/// Extends a factory to more dtypes, by computing in `wider` ones and casting the results back.
KernelFactory widened(KernelFactory factory, DType (*wider)(DType) = widen_half);

/// A factory from `make.operator()<T>(setup)`, where `T` is the type of input `input`. Where
/// `types` has float, the half types work too.
template <class TypeList, class Make>
KernelFactory typed(TypeList types, Make make, size_t input = 0) {
  return widened([=](const KernelSetup& setup) {
    return dispatch(types, setup.dtype(input),
                    [&]<class T>() -> Kernel { return make.template operator()<T>(setup); });
  });
}

/// The product of the sizes from axis `first` up to `last`.
inline int64_t extent(const Shape& shape, int first, int last) {
  return shape.slice(first, last).element_count();
}

/// The type in which `T`s are added and multiplied: unsigned for integers, so that overflow wraps.
template <class T>
struct Arithmetic {
  using type = T;
};
template <std::integral T>
struct Arithmetic<T> {
  using type = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
};

template <class T>
T plus(T a, T b) {
  using U = typename Arithmetic<T>::type;
  return static_cast<T>(static_cast<U>(a) + static_cast<U>(b));
}
template <class T>
T minus(T a, T b) {
  using U = typename Arithmetic<T>::type;
  return static_cast<T>(static_cast<U>(a) - static_cast<U>(b));
}
template <class T>
T times(T a, T b) {
  using U = typename Arithmetic<T>::type;
  return static_cast<T>(static_cast<U>(a) * static_cast<U>(b));
}

// These give NaN if either operand is.
template <class T>
T larger(T a, T b) {
  return (a < b || b != b) ? b : a;  // NOLINT(misc-redundant-expression)
}
template <class T>
T smaller(T a, T b) {
  return (b < a || b != b) ? b : a;  // NOLINT(misc-redundant-expression)
}

}  // namespace actorflow::cpu
