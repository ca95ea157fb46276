// Determinants and inverses, by elimination with partial pivoting, in double precision.
#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

template <class T>
void subtract_scaled(const T* __restrict from, T scale, T* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] -= from[i] * scale;
}

/// A square matrix, which its operations use up, and an optional one that undergoes the same.
template <class T>
struct Elimination {
  T* row(int64_t index) const { return matrix + index * size; }
  T* mirror_row(int64_t index) const { return mirror + index * size; }

  /// Returns whether it had to swap rows.
  bool choose_pivot(int64_t column) const {
    int64_t best = column;
    for (int64_t i = column + 1; i < size; ++i) {
      if (std::abs(row(i)[column]) > std::abs(row(best)[column])) best = i;
    }
    if (best == column) return false;
    std::swap_ranges(row(best), row(best + 1), row(column));
    if (mirror) std::swap_ranges(mirror_row(best), mirror_row(best + 1), mirror_row(column));
    return true;
  }

  /// Makes the matrix upper triangular. Returns the determinant, or nothing if a pivot is 0.
  std::optional<T> triangulate() const {
    T determinant{1};
    for (int64_t column = 0; column < size; ++column) {
      if (choose_pivot(column)) determinant = -determinant;
      const T pivot = row(column)[column];
      if (pivot == T{0}) return std::nullopt;
      determinant *= pivot;
      for (int64_t i = column + 1; i < size; ++i) {
        const T scale = row(i)[column] / pivot;
        subtract_scaled(row(column) + column, scale, row(i) + column, size - column);
        if (mirror) subtract_scaled(mirror_row(column), scale, mirror_row(i), size);
      }
    }
    return determinant;
  }

  void substitute_back() const {
    for (int64_t i = size; i-- > 0;) {
      for (int64_t j = i + 1; j < size; ++j) {
        subtract_scaled(mirror_row(j), row(i)[j], mirror_row(i), size);
      }
      for (int64_t j = 0; j < size; ++j) mirror_row(i)[j] /= row(i)[i];
    }
  }

  int64_t size;
  T* matrix;
  T* mirror = nullptr;
};

template <class T>
void make_adjoint(T* matrix, int64_t size) {
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < i; ++j) std::swap(matrix[i * size + j], matrix[j * size + i]);
  }
  if constexpr (is_complex_v<T>) {
    for (int64_t i = 0; i < size * size; ++i) matrix[i] = std::conj(matrix[i]);
  }
}

/// Calls `body(index, elimination)` with a copy of each of the input's `count` matrices.
template <class T, class Body>
void for_each_matrix(KernelContext& c, int64_t count, const Body& body) {
  const int64_t size = c.input(0).shape()[-1];
  Tensor copies = c.temporary(dtype_of<T>, c.input(0).shape());
  T* matrices = copies.mutable_values<T>().data();
  std::copy_n(c.in<T>(0), copies.size(), matrices);
  if (count == 0) return;
  c.parallel_for(count, size * size * size + 16, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(i, Elimination<T>{size, matrices + i * size * size});
  });
}

constexpr auto determinant = []<class T>(const KernelSetup& setup) {
  return [count = setup.outputs()[0].shape.element_count()](KernelContext& c) {
    T* out = c.out<T>();
    for_each_matrix<T>(c, count, [&](int64_t i, const Elimination<T>& elimination) {
      out[i] = elimination.triangulate().value_or(T{0});
    });
  };
};

constexpr auto inverse = []<class T>(const KernelSetup& setup) {
  return [adjoint = setup.attrs().get_or("adjoint", false),
          size = setup.shape(0)[-1]](KernelContext& c) {
    T* out = c.out<T>();
    if (size == 0) return;
    std::fill_n(out, c.input(0).size(), T{0});
    for_each_matrix<T>(c, c.input(0).size() / size / size, [&](int64_t i, Elimination<T> e) {
      e.mirror = out + i * size * size;
      for (int64_t j = 0; j < size; ++j) e.mirror_row(j)[j] = 1;
      require(e.triangulate().has_value(), "matrix {} is singular, and not invertible", i);
      e.substitute_back();
      if (adjoint) make_adjoint(e.mirror, size);
    });
  };
};

template <class Make>
KernelFactory in_double(Make make) {
  return widened(typed(Types<double, std::complex<double>>{}, make), [](DType dtype) {
    return is_complex(dtype) ? DType::complex128 : DType::float64;
  });
}

}  // namespace

std::vector<KernelDef> inverse_kernels() {
  return {{"MatrixDeterminant", in_double(determinant)}, {"MatrixInverse", in_double(inverse)}};
}

}  // namespace actorflow::cpu
