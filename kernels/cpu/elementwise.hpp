// Kernels from functions of single elements. Only the innermost loop is compiled for each function
// and type.
#pragma once

#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/family.hpp"
#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {

/// `out` may be the same array as an input. An element's bits must not depend on its place in the
/// array, since threads and fusions cut that anywhere.
using UnaryLoop = std::function<void(const void* in, void* out, int64_t count)>;
/// An input whose step is 0 is one element, repeated; otherwise its step is 1.
using BinaryLoop = std::function<void(const void* a, int64_t a_step, const void* b, int64_t b_step,
                                      void* out, int64_t count)>;

// A fusion finds the loops by these types.

struct UnaryKernel {
  void operator()(KernelContext& c) const;

  UnaryLoop loop;
  int64_t cost;
  int64_t in_width;
  int64_t out_width;
};

struct BinaryKernel {
  void operator()(KernelContext& c) const;

  BinaryLoop loop;
  int64_t cost;
  int64_t in_width;
  int64_t out_width;
  StridedWalk<3> walk;
};

/// `cost` is that of one element, as for `parallel_for`.
Kernel unary_kernel(const KernelSetup& setup, UnaryLoop loop, int64_t cost);
/// Broadcasts the first two inputs.
Kernel binary_kernel(const KernelSetup& setup, BinaryLoop loop, int64_t cost);

template <class T, class Function>
UnaryLoop unary_loop(Function function) {
  return with_widest_vectors<T>([function](const void* in, void* out, int64_t count) {
    const Function local = function;  // What it captured cannot alias the output.
    const auto* x = static_cast<const T*>(in);
    auto* y = static_cast<T*>(out);
    for (int64_t i = 0; i < count; ++i) y[i] = local(x[i]);
  });
}

template <class T, class Function>
BinaryLoop binary_loop(Function function) {
  return with_widest_vectors<T>([function](const void* first, int64_t a_step, const void* second,
                                           int64_t b_step, void* out, int64_t count) {
    const Function local = function;
    const auto* a = static_cast<const T*>(first);
    const auto* b = static_cast<const T*>(second);
    auto* y = static_cast<decltype(local(*a, *b))*>(out);
    if (a_step == 0) {
      const T fixed = *a;
      for (int64_t i = 0; i < count; ++i) y[i] = local(fixed, b[i]);
    } else if (b_step == 0) {
      const T fixed = *b;
      for (int64_t i = 0; i < count; ++i) y[i] = local(a[i], fixed);
    } else {
      for (int64_t i = 0; i < count; ++i) y[i] = local(a[i], b[i]);
    }
  });
}

template <class TypeList, class Function>
KernelFactory unary(TypeList types, Function function, int64_t cost = 1) {
  return typed(types, [=]<class T>(const KernelSetup& setup) {
    return unary_kernel(setup, unary_loop<T>(function), cost);
  });
}

template <class TypeList, class Function>
KernelFactory binary(TypeList types, Function function, int64_t cost = 1) {
  return typed(types, [=]<class T>(const KernelSetup& setup) {
    return binary_kernel(setup, binary_loop<T>(function), cost);
  });
}

}  // namespace actorflow::cpu
