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
    constexpr int64_t classes = 64;
    c.parallel_for(classes, size_ * cost / classes, [&](int64_t begin, int64_t end) {
      for (int64_t i = 0; i < size_; ++i) {
        const int64_t row = (*this)[i];
        if (row % classes >= begin && row % classes < end) visit(i, row);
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
