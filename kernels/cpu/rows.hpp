// Moving and combining the rows of a tensor by lists of row numbers.
#pragma once

#include "kernels/cpu/blocks.hpp"
#include "kernels/prefetch.hpp"

namespace actorflow::cpu {

/// Asks memory for the start of a row that will soon be needed.
inline void prefetch_row(const void* row, int64_t bytes) {
  for (int64_t at = 0; at < std::min<int64_t>(bytes, 256); at += 64)
    prefetch(static_cast<const std::byte*>(row) + at);
}
/// How many rows ahead to do so.
inline constexpr int64_t rows_ahead = 16;

using RowNumbers = std::span<const int64_t>;

/// An integer input's elements as int64.
class IndexInput {
 public:
  IndexInput(KernelContext& c, size_t input) : wide_{converted(c, c.input(input), DType::int64)} {}

  const Tensor& tensor() const { return wide_; }
  RowNumbers all() const { return wide_.values<int64_t>(); }
  /// Throws unless each is from 0 up to, but not including, `limit`.
  RowNumbers below(int64_t limit, std::string_view what = "index") const;

 private:
  Tensor wide_;
};

/// Working space for so many int64s.
class IndexList {
 public:
  IndexList(KernelContext& c, int64_t count)
      : tensor_{c.temporary(DType::int64, {count})},
        data_{tensor_.mutable_values<int64_t>().data()} {}

  int64_t& operator[](int64_t i) const { return data_[i]; }
  std::span<int64_t> all() const { return {data_, static_cast<size_t>(tensor_.size())}; }
  /// The first elements, as a tensor.
  Tensor as(KernelContext& c, DType dtype, const Shape& shape) const {
    return converted(c, tensor_.rows(0, shape.element_count()).reshaped(shape), dtype);
  }

 private:
  Tensor tensor_;
  int64_t* data_;
};

/// A tensor seen as [batches, outer, rows, width].
struct RowLayout {
  /// With the rows along `axis`.
  static RowLayout along(const Shape& shape, int axis);

  int64_t batches = 1;
  int64_t outer = 1;
  int64_t rows = 0;
  int64_t width = 1;
};

/// The listed rows of each block of `from`, as a tensor of `shape`. Each batch has an equal share
/// of `numbers`. A negative one gives zeros.
Tensor gather_rows(KernelContext& c, const Tensor& from, const RowLayout& layout,
                   RowNumbers numbers, const Shape& shape);

// These two see `from` as a row for each number. They go in order, and skip negative numbers.

void store_rows(const Tensor& from, RowNumbers numbers, Tensor& to);

enum class Fold { sum, product, max, min };
/// For the wide types.
void fold_rows(KernelContext& c, Fold fold, const Tensor& from, RowNumbers numbers, Tensor& to);

}  // namespace actorflow::cpu
