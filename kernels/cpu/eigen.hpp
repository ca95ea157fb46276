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

/// Calls `assign(y, x)` on Eigen arrays of one vector each, which may be the same. The last is
/// filled up, since Eigen would compute a remainder by other code, which rounds differently.
template <class T, class Assign>
[[gnu::flatten]] void assign_by_vectors(const T* in, T* out, int64_t count, Assign assign) {
  constexpr int64_t lanes = 32 / sizeof(T);
  using Vector = Eigen::Array<T, lanes, 1>;
  int64_t done = 0;
  for (; done + lanes <= count; done += lanes) {
    assign(Eigen::Map<Vector>{out + done}, Eigen::Map<const Vector>{in + done});
  }
  if (done == count) return;
  std::array<T, lanes> rest{};
  for (int64_t i = 0; i < lanes; ++i) rest[i] = in[std::min(done + i, count - 1)];
  assign(Eigen::Map<Vector>{rest.data()}, Eigen::Map<const Vector>{rest.data()});
  std::copy_n(rest.data(), count - done, out + done);
}

/// A floating-point kernel from such an `assign`.
template <class Assign>
KernelFactory vectorized(Assign assign, int64_t cost) {
  return typed(float_types, [=]<class T>(const KernelSetup& setup) {
    const auto loop = [assign](const void* in, void* out, int64_t count) {
      assign_by_vectors(static_cast<const T*>(in), static_cast<T*>(out), count, assign);
    };
    return unary_kernel(setup, loop, cost);
  });
}

}  // namespace actorflow::cpu
