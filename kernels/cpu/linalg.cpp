// Matrix products, single and batched.
#include <dnnl.h>

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/eigen.hpp"
#include "kernels/cpu/float_product.hpp"
#include "kernels/cpu/nested.hpp"
#include "kernels/invocation.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

Product product_of(const KernelSetup& setup, bool batched) {
  const bool transpose_a = setup.attrs().get_or(batched ? "adj_x" : "transpose_a", false);
  return {transpose_a,
          setup.attrs().get_or(batched ? "adj_y" : "transpose_b", false),
          batched,
          setup.outputs()[0].shape[-2],
          setup.shape(0)[transpose_a ? -2 : -1],
          setup.outputs()[0].shape[-1]};
}

struct Operands {
  const void* a;
  const void* b;
  void* out;
};

/// Computes the rows of one product from `begin` to `end`.
using RowProduct = void (*)(const Product&, const Operands&, int64_t begin, int64_t end);

/// Uses the team of the size that is in force.
void float_rows(const Product& p, const Operands& x, int64_t begin, int64_t end) {
  const float* a = static_cast<const float*>(x.a) + begin * (p.transpose_a ? 1 : p.k);
  const dnnl_status_t status =
      dnnl_sgemm(p.transpose_a ? 'T' : 'N', p.transpose_b ? 'T' : 'N', end - begin, p.n, p.k, 1, a,
                 p.transpose_a ? p.m : p.k, static_cast<const float*>(x.b),
                 p.transpose_b ? p.k : p.n, 0, static_cast<float*>(x.out) + begin * p.n, p.n);
  if (status != dnnl_success)
    fail(ErrorCode::internal, "oneDNN failed with status {}", static_cast<int>(status));
}

/// Transposed operands are copied, so that Eigen's product is compiled only once.
void double_rows(const Product& p, const Operands& x, int64_t begin, int64_t end) {
  using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using View = Eigen::Map<const Matrix>;
  const int64_t rows = end - begin;
  const auto* a = static_cast<const double*>(x.a);
  const auto* b = static_cast<const double*>(x.b);
  Matrix a_copy;
  Matrix b_copy;
  if (p.transpose_a) a_copy = View{a, p.k, p.m}.middleCols(begin, rows).transpose();
  if (p.transpose_b) b_copy = View{b, p.n, p.k}.transpose();
  Eigen::Map<Matrix>{static_cast<double*>(x.out) + begin * p.n, rows, p.n}.noalias() =
      View{p.transpose_a ? a_copy.data() : a + begin * p.k, rows, p.k} *
      View{p.transpose_b ? b_copy.data() : b, p.k, p.n};
}

template <class T>
T conjugate_if(bool wanted, T x) {
  if constexpr (is_complex_v<T>) return wanted ? std::conj(x) : x;
  return x;
}

template <class T>
void plain_rows(const Product& p, const Operands& x, int64_t begin, int64_t end) {
  const auto* a = static_cast<const T*>(x.a);
  const auto* b = static_cast<const T*>(x.b);
  const Product q = p;  // Cannot alias the output.
  for (int64_t row = begin; row < end; ++row) {
    T* out = static_cast<T*>(x.out) + row * q.n;
    std::fill_n(out, q.n, T{});
    for (int64_t i = 0; i < q.k; ++i) {
      const T left =
          q.transpose_a ? conjugate_if(q.conjugates, a[i * q.m + row]) : a[row * q.k + i];
      for (int64_t column = 0; column < q.n; ++column) {
        const T right =
            q.transpose_b ? conjugate_if(q.conjugates, b[column * q.k + i]) : b[i * q.n + column];
        out[column] = plus(out[column], times(left, right));
      }
    }
  }
}

RowProduct choose_rows(DType dtype, const Product& p, int64_t batches) {
  // Below this, a call to a library costs more than the product.
  const double least_work = batches > 1 ? 64 : 1;
  if (p.work() >= least_work && dtype == DType::float32) return float_rows;
  if (p.work() >= least_work && dtype == DType::float64) return double_rows;
  return dispatch(number_types, dtype, []<class T>() -> RowProduct { return plain_rows<T>; });
}

Shape batch_of(const Shape& shape) { return shape.slice(0, shape.rank() - 2); }

StridedWalk<2> walk_batches(const KernelSetup& setup) {
  const Shape batch = batch_of(setup.outputs()[0].shape);
  return {batch,
          {broadcast_strides(batch_of(setup.shape(0)), batch),
           broadcast_strides(batch_of(setup.shape(1)), batch)}};
}

class ProductKernel {
 public:
  ProductKernel(const KernelSetup& setup, const Product& product, const StridedWalk<2>& batches)
      : p_{product},
        batches_{batches},
        element_size_{static_cast<int64_t>(size_of(setup.dtype(0)))},
        count_{batches.count()} {
    rows_ = choose_rows(setup.dtype(0), p_, count_);
    const int budget = setup.threads();
    const bool shares_out_evenly = count_ % budget == 0 || count_ >= 4 * budget;
    if (rows_ == float_rows && (count_ == 1 || !shares_out_evenly)) {
      const int threads = threads_for_products(p_.work(), budget);
      if (threads > 1 || count_ == 1) library_threads_ = threads;
    }
  }

  void operator()(KernelContext& c) const {
    const Operands whole{c.input(0).data(), c.input(1).data(), c.allocate(0)};
    if (count_ == 0 || p_.m == 0 || p_.n == 0) return;
    if (library_threads_ > 0) {
      const TeamSize team{library_threads_};
      if (library_threads_ > 1) KernelAccess::invocation(c).used_team = true;
      return multiply(whole, 0, count_ * p_.m);
    }
    const int64_t speedup = rows_ == float_rows ? 8 : rows_ == double_rows ? 4 : 1;
    c.parallel_for(count_ * p_.m, p_.k * p_.n / speedup + 1, [&](int64_t begin, int64_t end) {
      const TeamSize team{1};
      multiply(whole, begin, end);
    });
  }

 private:
  /// Computes the rows from `begin` to `end`, counted through all the products.
  void multiply(const Operands& whole, int64_t begin, int64_t end) const {
    if (count_ == 1) return rows_(p_, whole, begin, end);
    int64_t batch = begin / p_.m;
    batches_.visit(batch, (end + p_.m - 1) / p_.m, [&](const auto& first, int64_t length) {
      for (int64_t i = 0; i < length; ++i, ++batch) {
        const int64_t a = (first[0] + i * batches_.steps()[0]) * p_.m * p_.k;
        const int64_t b = (first[1] + i * batches_.steps()[1]) * p_.k * p_.n;
        const int64_t row = batch * p_.m;
        const Operands one{static_cast<const std::byte*>(whole.a) + a * element_size_,
                           static_cast<const std::byte*>(whole.b) + b * element_size_,
                           static_cast<std::byte*>(whole.out) + row * p_.n * element_size_};
        rows_(p_, one, std::max<int64_t>(begin - row, 0), std::min(end - row, p_.m));
      }
    });
  }

  Product p_;
  StridedWalk<2> batches_;
  int64_t element_size_;
  int64_t count_;
  RowProduct rows_ = nullptr;
  /// If not 0, oneDNN splits each product over so many threads. Otherwise we share out the rows.
  int library_threads_ = 0;
};

KernelFactory product(bool batched) {
  return widened([batched](const KernelSetup& setup) -> Kernel {
    Product p = product_of(setup, batched);
    StridedWalk<2> batches = walk_batches(setup);
    // Products that share their right operand are one tall product.
    if (!p.transpose_a && batch_of(setup.shape(1)).element_count() == 1) {
      p.m *= std::exchange(batches, {Shape{}, {}}).count();
    }
    // Strips run along a row of the result. oneDNN has kernels for one that is all dot products.
    const bool suits_strips = p.n > 1 && (p.m > 1 || !p.transpose_b) && p.work() >= 64;
    if (setup.dtype(0) == DType::float32 && suits_strips && batches.count() > 0)
      return float_product(p, batches, setup.threads());
    return ProductKernel{setup, p, batches};
  });
}

/// Casts the operands to the dtype of the result first.
Kernel mixed_product(const KernelSetup& setup) {
  const DType dtype = setup.outputs()[0].dtype;
  const NestedOp multiply{
      setup, "BatchMatMulV2", {{dtype, setup.shape(0)}, {dtype, setup.shape(1)}}, setup.attrs()};
  return [multiply, dtype](KernelContext& c) {
    c.set_output(0, multiply(c, converted(c, c.input(0), dtype), converted(c, c.input(1), dtype)));
  };
}

}  // namespace

std::vector<KernelDef> linalg_kernels() {
  return {
      {"BatchMatMul", product(true)},
      {"BatchMatMulV2", product(true)},
      {"BatchMatMulV3", mixed_product},
      {"MatMul", product(false)},
  };
}

}  // namespace actorflow::cpu
