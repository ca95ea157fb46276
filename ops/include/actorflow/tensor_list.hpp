// Sequences of tensors that last for one step, mostly for loops to read and to fill.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// A value, like a tensor: each change gives a new list, and copies nothing if the old one is not
/// used again. Indices and sizes are int32 scalars.
class TensorList {
 public:
  static TensorList empty(Graph graph, const TensorType& element);
  /// Of elements that read as zeros until they are set.
  static TensorList reserve(const Output& size, const TensorType& element);
  /// Of the rows of `x`.
  static TensorList from_rows(const Output& x);

  /// From a list's `value()`, as it comes out of a loop or a branch.
  TensorList(Output value, const TensorType& element);
  const Output& value() const { return value_; }
  const TensorType& element() const { return element_; }

  Output size() const;
  /// As int32 sizes with -1 where unknown, or a scalar -1 if the rank is.
  Output element_shape() const;
  Output get(const Output& index) const;
  /// The elements, or those at a list of indices, as the rows of one tensor. If `size` is given,
  /// the list must have it.
  Output stack(int64_t size = any) const;
  Output gather(const Output& indices) const;

  TensorList set(const Output& index, const Output& item) const;
  /// Sets the element at each index to the matching row.
  TensorList scatter(const Output& indices, const Output& rows) const;
  TensorList push_back(const Output& item) const;
  /// The shorter list, and what was its last element.
  std::pair<TensorList, Output> pop_back() const;

 private:
  Output value_;
  TensorType element_;
};

struct TensorArrayOptions {
  /// Whether writing past the end makes it longer.
  bool dynamic_size = false;
  /// Whether each element can be read only once, which frees it early.
  bool clear_after_read = false;
};

/// TensorFlow 1's array: an object whose elements are each written once. A float32 scalar, its
/// flow, orders the reads after the writes, and is what a loop carries.
class TensorArray {
 public:
  TensorArray(const Output& size, const TensorType& element,
              const TensorArrayOptions& options = {});

  const Output& handle() const { return handle_; }
  const Output& flow() const { return flow_; }
  TensorArray with_flow(const Output& flow) const;

  Output size() const;
  Output read(const Output& index) const;
  Output gather(const Output& indices) const;
  TensorArray write(const Output& index, const Output& item) const;
  TensorArray scatter(const Output& indices, const Output& rows) const;

 private:
  Output handle_;
  Output flow_;
  TensorType element_;
};

/// TensorFlow 1's stack. Only control dependencies order its pushes and pops.
class TensorStack {
 public:
  TensorStack(Graph graph, DType dtype);

  /// Gives `item`, once it is on the stack.
  Output push(const Output& item) const;
  Output pop() const;

 private:
  Output handle_;
  DType dtype_;
};

/// A value that holds some tensors, or nothing.
Output optional_of(const Outputs& values);
Output optional_none(Graph graph);
Output optional_has_value(const Output& optional);
/// The step fails if it holds nothing.
Outputs optional_values(const Output& optional, const std::vector<TensorType>& types);

}  // namespace actorflow
