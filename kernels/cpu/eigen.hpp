// Eigen's views of plain arrays.
#pragma once

#include <Eigen/Core>

#include "kernels/cpu/elementwise.hpp"

namespace actorflow::cpu {

template <class T>
auto view(T* data, int64_t count) {
  using Array = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Array, Array>>{data, count};
}

/// Eigen's `exp` levels off far below zero, where the true value is 0.
template <class Array>
void exponentiate(Array&& x) {
  using T = typename std::decay_t<Array>::Scalar;
  x = x.exp();
  T* values = x.data();
  for (int64_t i = 0; i < x.size(); ++i) {
    values[i] = values[i] < std::numeric_limits<T>::min() ? T{0} : values[i];
  }
}

/// A floating-point kernel from `assign(y, x)`, on Eigen arrays that may be the same one.
template <class Assign>
KernelFactory vectorized(Assign assign, int64_t cost) {
  return typed(float_types, [=]<class T>(const KernelSetup& setup) {
    const auto loop = [assign](const void* in, void* out, int64_t count) {
      assign(view(static_cast<T*>(out), count), view(static_cast<const T*>(in), count));
    };
    return unary_kernel(setup, loop, cost);
  });
}

}  // namespace actorflow::cpu
