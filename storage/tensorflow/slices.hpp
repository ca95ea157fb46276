// The parts in which TensorFlow stores and restores a partitioned variable.
#pragma once

#include <functional>

#include <actorflow/tensor.hpp>

namespace actorflow::tensorflow {

/// A range of one axis. A length of `any` is the whole axis.
struct Extent {
  int64_t start = 0;
  int64_t length = any;
};

/// A box within a tensor of shape `whole`.
class Slice {
 public:
  /// Throws unless it lies within.
  Slice(const Shape& whole, std::vector<Extent> extents);
  /// From the whole's sizes and then the extents, as in "4 5 0,2:-".
  static Slice parse(std::string_view text);

  const Shape& whole() const { return whole_; }
  const Shape& shape() const { return shape_; }
  /// The key under which a checkpoint holds this part of the tensor `name`.
  std::string key(std::string_view name) const;

  /// Calls `visit(in_whole, in_slice, count)` for each run of adjacent elements.
  void for_each_run(const std::function<void(int64_t, int64_t, int64_t)>& visit) const;
  Tensor cut_from(const Tensor& tensor) const;

 private:
  Shape whole_;
  std::vector<Extent> extents_;
  Shape shape_;
};

}  // namespace actorflow::tensorflow
