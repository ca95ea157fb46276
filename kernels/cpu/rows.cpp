#include "kernels/cpu/rows.hpp"

#include "kernels/cpu/by_size.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

template <class T>
void gather_run(const T* from, const int64_t* numbers, int64_t count, int64_t width, T* to) {
  if (width == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = numbers[i] < 0 ? T{} : from[numbers[i]];
    return;
  }
  for (int64_t i = 0; i < count; ++i, to += width) {
    if (i + rows_ahead < count && numbers[i + rows_ahead] >= 0)
      prefetch_row(from + numbers[i + rows_ahead] * width, width * sizeof(T));
    if (numbers[i] < 0) {
      std::fill_n(to, width, T{});
    } else {
      std::copy_n(from + numbers[i] * width, width, to);
    }
  }
}

/// Folds the rows whose numbers are from `begin` up to `end`.
using FoldRange = void (*)(const void* from, RowNumbers numbers, int64_t width, int64_t begin,
                           int64_t end, void* to);

template <class T, T (*Combine)(T, T)>
void fold_range(const void* from, RowNumbers numbers, int64_t width, int64_t begin, int64_t end,
                void* to) {
  const T* __restrict source = static_cast<const T*>(from);
  for (const int64_t number : numbers) {
    if (number >= begin && number < end) {
      T* __restrict target = static_cast<T*>(to) + number * width;
      for (int64_t i = 0; i < width; ++i) target[i] = Combine(target[i], source[i]);
    }
    source += width;
  }
}

FoldRange fold_range_for(Fold fold, DType dtype) {
  if (fold == Fold::sum || fold == Fold::product) {
    return dispatch(wide_number_types, dtype, [fold]<class T>() -> FoldRange {
      return fold == Fold::sum ? fold_range<T, plus<T>> : fold_range<T, times<T>>;
    });
  }
  return dispatch(wide_real_types, dtype, [fold]<class T>() -> FoldRange {
    return fold == Fold::max ? fold_range<T, larger<T>> : fold_range<T, smaller<T>>;
  });
}

}  // namespace

RowNumbers IndexInput::below(int64_t limit, std::string_view what) const {
  const RowNumbers numbers = all();
  for (size_t i = 0; i < numbers.size(); ++i) {
    require(numbers[i] >= 0 && numbers[i] < limit, "the {} {}, at position {}, is not in [0, {})",
            what, numbers[i], i, limit);
  }
  return numbers;
}

RowLayout RowLayout::along(const Shape& shape, int axis) {
  return {1, extent(shape, 0, axis), shape[axis], extent(shape, axis + 1, shape.rank())};
}

Tensor gather_rows(KernelContext& c, const Tensor& from, const RowLayout& layout,
                   RowNumbers numbers, const Shape& shape) {
  Tensor result = c.temporary(from.dtype(), shape);
  if (result.size() == 0) return result;
  void* to = result.mutable_data();
  const int64_t count = std::ssize(numbers) / layout.batches;
  const int64_t width = layout.width;
  dispatch_by_size(from.dtype(), [&]<class T>() {
    c.parallel_for(result.size() / width, width + 4, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t block = begin / count;
        const int64_t first = begin % count;
        const int64_t length = std::min(count - first, end - begin);
        gather_run(static_cast<const T*>(from.data()) + block * layout.rows * width,
                   numbers.data() + block / layout.outer * count + first, length, width,
                   static_cast<T*>(to) + begin * width);
        begin += length;
      }
    });
  });
  return result;
}

void store_rows(const Tensor& from, RowNumbers numbers, Tensor& to) {
  if (from.size() == 0) return;
  const int64_t width = from.size() / std::ssize(numbers);
  dispatch_by_size(from.dtype(), [&]<class T>() {
    const auto* source = static_cast<const T*>(from.data());
    auto* target = static_cast<T*>(to.mutable_data());
    for (const int64_t number : numbers) {
      if (number >= 0) std::copy_n(source, width, target + number * width);
      source += width;
    }
  });
}

void fold_rows(KernelContext& c, Fold fold, const Tensor& from, RowNumbers numbers, Tensor& to) {
  if (from.size() == 0 || to.size() == 0) return;
  const int64_t width = from.size() / std::ssize(numbers);
  const int64_t rows = to.size() / width;
  const FoldRange run = fold_range_for(fold, from.dtype());
  void* target = to.mutable_data();
  // Each thread has its own rows of the result, so their terms come in the same order on any
  // number.
  c.parallel_for(rows, from.size() / rows, [&](int64_t begin, int64_t end) {
    run(from.data(), numbers, width, begin, end, target);
  });
}

}  // namespace actorflow::cpu
