// Visiting the rows of a variable that a list of indices names.
#pragma once

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {

/// Views an int32 or int64 tensor, which must outlive it. It allocates nothing, so it cannot fail
/// in a commit.
class RowIndices {
 public:
  explicit RowIndices(const Tensor& indices)
      : data_{indices.data()}, size_{indices.size()}, wide_{indices.dtype() == DType::int64} {}

  int64_t size() const { return size_; }
  int64_t operator[](int64_t i) const {
    return wide_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }

  /// Calls `visit(position, row)` for each index. All uses of one row fall to one thread, in their
  /// order, so repeats neither race nor depend on timing. `cost` is that of one call.
  template <class Visit>
  void for_each(KernelContext& c, int64_t cost, const Visit& visit) const {
    for_each_batch(c, cost, [&](std::span<const int64_t> positions) {
      for (const int64_t i : positions) visit(i, (*this)[i]);
    });
  }

  /// Likewise, with many of a thread's positions in each call, so that it can look ahead.
  template <class Visit>
  void for_each_batch(KernelContext& c, int64_t cost, const Visit& visit) const {
    constexpr int64_t classes = 64;
    constexpr int64_t batch = 1024;
    c.parallel_for(classes, size_ * cost / classes, [&](int64_t begin, int64_t end) {
      std::array<int64_t, batch> own;
      for (int64_t first = 0; first < size_; first += batch) {
        size_t count = 0;
        for (int64_t i = first; i < std::min(first + batch, size_); ++i) {
          own[count] = i;
          count += static_cast<uint64_t>(((*this)[i] & (classes - 1)) - begin) <
                   static_cast<uint64_t>(end - begin);
        }
        visit(std::span<const int64_t>{own.data(), count});
      }
    });
  }

 private:
  const void* data_;
  int64_t size_;
  bool wide_;
};

inline int64_t row_width(const Tensor& variable) {
  return extent(variable.shape(), 1, variable.shape().rank());
}

}  // namespace actorflow::cpu
