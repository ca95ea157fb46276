#include "schema/stack.hpp"

#include <cstring>

#include "schema/memory.hpp"

namespace actorflow {
namespace {

/// Copies `item` into the corner of an array of `shape`, row by row.
void place(const Tensor& item, const Shape& shape, void* target) {
  if (item.size() == 0) return;
  const int64_t width = shape.rank() == 0 ? 1 : item.shape()[-1];
  for (int64_t row = 0; row < item.size() / width; ++row) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (int64_t axis = shape.rank() - 2, rest = row; axis >= 0; --axis) {
      stride *= shape[axis + 1];
      offset += rest % item.shape()[axis] * stride;
      rest /= item.shape()[axis];
    }
    copy_elements(item.dtype(), advance(item.data(), item.dtype(), row * width),
                  advance(target, item.dtype(), offset), width);
  }
}

void fill(DType dtype, const Tensor& padding, void* target, int64_t count) {
  if (!padding.has_value()) {
    if (dtype != DType::string) std::memset(target, 0, count * size_of(dtype));
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    copy_elements(dtype, padding.data(), advance(target, dtype, i), 1);
}

}  // namespace

Tensor stack_padded(const TensorType& type, std::span<const Tensor> items,
                    detail::Allocator* allocator, const Tensor& padding) {
  Shape shape = type.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    shape.set(axis, std::max<int64_t>(shape[axis], 0));
    for (const Tensor& item : items) shape.set(axis, std::max(shape[axis], item.shape()[axis]));
  }
  Tensor stacked =
      Tensor::uninitialized(type.dtype, Shape{std::ssize(items)}.followed_by(shape), allocator);
  void* next = stacked.mutable_data();
  const int64_t size = shape.element_count();
  for (const Tensor& item : items) {
    if (item.size() == size) {
      copy_elements(type.dtype, item.data(), next, size);
    } else {
      fill(type.dtype, padding, next, size);
      place(item, shape, next);
    }
    next = advance(next, type.dtype, size);
  }
  return stacked;
}

}  // namespace actorflow
