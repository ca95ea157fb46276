#pragma once

#include "kernels/cpu/producer.hpp"
#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {

/// [m, k] times [k, n], either of which may be stored transposed.
struct Product {
  double work() const { return static_cast<double>(m * k) * static_cast<double>(n); }
  /// The kernel's first and second inputs, if they are float32.
  MatrixView left(KernelContext& c) const {
    return {c.in<float>(0), transpose_a ? m : k, transpose_a};
  }
  MatrixView right(KernelContext& c) const {
    return {c.in<float>(1), transpose_b ? k : n, transpose_b};
  }

  bool transpose_a = false;
  bool transpose_b = false;
  /// Whether an operand that is transposed is conjugated too.
  bool conjugates = false;
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;
};

/// For float32 with no size 0. `batches` walks the matrices of the two operands.
Producer float_product(const Product& product, const StridedWalk<2>& batches, int thread_budget);

}  // namespace actorflow::cpu
