#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

/// What ParseExample, ParseExampleV2 or ParseSingleExample asks for. Their outputs are the indices
/// of each sparse feature, then their values and their shapes, the dense features, and the values
/// and then the row splits of the ragged ones.
struct ExampleSpec {
  /// Throws unless the node's attributes and inputs agree.
  static ExampleSpec of(const NodeView& node);

  /// Of the sparse features, then the dense, then the ragged. Only in a step.
  std::vector<std::string> keys(const NodeView& node) const;

  std::vector<DType> sparse;
  /// The first size is `any` if the length varies.
  std::vector<TensorType> dense;
  std::vector<DType> ragged;
  std::vector<DType> ragged_splits;
  /// The last inputs are the defaults of the dense features.
  size_t first_default = 0;
  /// That of the examples: a scalar or a vector.
  Shape batch;
};

}  // namespace actorflow
