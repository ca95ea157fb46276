#pragma once

#include <actorflow/tensor.hpp>

#include "schema/fail.hpp"

namespace actorflow {

/// An object that travels along edges as a scalar of dtype `variant`, such as a list of tensors.
struct detail::Variant : Buffer {
  Variant() { data = this; }
  Variant(const Variant& other) : Variant{} { depth = other.depth; }
  Variant& operator=(const Variant&) = delete;

  static Tensor wrap(std::unique_ptr<Variant> object) {
    Tensor tensor;
    tensor.data_ = object->data;
    tensor.buffer_ = object.release();
    tensor.size_ = 1;
    tensor.dtype_ = DType::variant;
    return tensor;
  }

  /// Null if `tensor` holds anything else. The object is shared unless `tensor.is_exclusive()`.
  template <class T>
  static T* find(const Tensor& tensor) {
    return dynamic_cast<T*>(tensor.buffer_);
  }

  template <class T>
  static T& get(const Tensor& tensor) {
    T* object = find<T>(tensor);
    require(object != nullptr, "its input must be {}", T::description);
    return *object;
  }

  /// Objects are freed recursively, so they may lie within each other only so deep.
  static constexpr int most_depth = 256;
  static int next_depth(int depth) {
    require(depth < most_depth, "variants can nest only {} deep, and a stack not at all",
            most_depth);
    return depth + 1;
  }
  /// To be called before it takes `tensor` in.
  void hold(const Tensor& tensor) {
    if (tensor.dtype() != DType::variant) return;
    depth = std::max(depth, next_depth(static_cast<const Variant*>(tensor.buffer_)->depth));
  }

  int depth = 0;
};

using detail::Variant;

}  // namespace actorflow
