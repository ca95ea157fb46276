// From the messages of graph.proto to our own dtypes, shapes and tensors. Each function throws for
// a value that is malformed, or that we cannot hold.
#pragma once

#include <actorflow/tensor.hpp>

#include "storage/tensorflow/graph.pb.h"

namespace actorflow::tensorflow {

/// False if the bytes are no such message. Unlike protobuf's own calls, it never logs.
bool parse(std::string_view bytes, google::protobuf::MessageLite& message);

/// A reference type gives the type that it refers to.
DType to_dtype(int number);
Shape to_shape(const wire::Shape& shape);

/// A stored constant. It may list fewer elements than its shape holds: the last one repeats.
class StoredTensor {
 public:
  explicit StoredTensor(const wire::Tensor& stored);

  const Shape& shape() const { return shape_; }
  /// The memory that `expand` needs for the elements that are not listed.
  size_t repeated_bytes() const;
  Tensor expand() const;
  /// A scalar, if every element repeats it; otherwise no value.
  Tensor only_value() const;

 private:
  Shape shape_;
  /// A vector, with at least one element unless the shape has none.
  Tensor listed_;
};

}  // namespace actorflow::tensorflow
