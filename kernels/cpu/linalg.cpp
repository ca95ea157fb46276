#include <dnnl.h>

#include "kernels/cpu/eigen.hpp"
#include "kernels/invocation.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

/// [m, k] times [k, n], either of which may be stored transposed.
struct Product {
  explicit Product(const KernelSetup& setup)
      : transpose_a{setup.attrs().get_or("transpose_a", false)},
        transpose_b{setup.attrs().get_or("transpose_b", false)},
        m{setup.outputs()[0].shape[0]},
        k{setup.shape(0)[transpose_a ? 0 : 1]},
        n{setup.outputs()[0].shape[1]} {}

  bool transpose_a;
  bool transpose_b;
  int64_t m;
  int64_t k;
  int64_t n;
};

Kernel float_product(const Product& p, int budget) {
  const int threads =
      threads_for_products(static_cast<double>(p.m * p.k) * static_cast<double>(p.n), budget);
  return [p, threads](KernelContext& c) {
    const TeamSize team{threads};
    if (threads > 1) KernelAccess::invocation(c).used_team = true;
    const dnnl_status_t status =
        dnnl_sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', p.m, p.n, p.k, 1,
                   c.in<float>(0), p.transpose_a ? p.m : p.k, c.in<float>(1),
                   p.transpose_b ? p.k : p.n, 0, c.out<float>(), p.n);
    if (status != dnnl_success)
      fail(ErrorCode::internal, "oneDNN failed with status {}", static_cast<int>(status));
  };
}

Kernel double_product(const Product& p) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  return [p](KernelContext& c) {
    const auto operand = [&](size_t input, bool transposed) -> Matrix {
      const Shape& shape = c.input(input).shape();
      const Eigen::Map<const Matrix> stored{c.in<double>(input), shape[0], shape[1]};
      return transposed ? Matrix{stored.transpose()} : Matrix{stored};
    };
    const Matrix a = operand(0, p.transpose_a);
    const Matrix b = operand(1, p.transpose_b);
    Eigen::Map<Matrix> out{c.out<double>(), p.m, p.n};
    c.parallel_for(p.m, p.k * p.n / 4, [&](int64_t begin, int64_t end) {
      out.middleRows(begin, end - begin).noalias() = a.middleRows(begin, end - begin) * b;
    });
  };
}

template <class T>
Kernel plain_product(const Product& p) {
  return [p](KernelContext& c) {
    const T* a = c.in<T>(0);
    const T* b = c.in<T>(1);
    T* out = c.out<T>();
    c.parallel_for(p.m, p.k * p.n, [&](int64_t begin, int64_t end) {
      std::fill(out + begin * p.n, out + end * p.n, T{});
      for (int64_t row = begin; row < end; ++row) {
        for (int64_t i = 0; i < p.k; ++i) {
          const T left = a[p.transpose_a ? i * p.m + row : row * p.k + i];
          for (int64_t column = 0; column < p.n; ++column) {
            const T right = b[p.transpose_b ? column * p.k + i : i * p.n + column];
            out[row * p.n + column] = plus(out[row * p.n + column], times(left, right));
          }
        }
      }
    });
  };
}

constexpr auto matmul = []<class T>(const KernelSetup& setup) {
  const Product product{setup};
  if (std::min({product.m, product.k, product.n}) > 0) {
    if constexpr (std::is_same_v<T, float>) return float_product(product, setup.threads());
    if constexpr (std::is_same_v<T, double>) return double_product(product);
  }
  return plain_product<T>(product);
};

}  // namespace

std::vector<KernelDef> linalg_kernels() { return {{"MatMul", typed(number_types, matmul)}}; }

}  // namespace actorflow::cpu
