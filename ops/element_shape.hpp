// How the list ops write a shape as a tensor: sizes with -1 where unknown, or a scalar -1 if the
// rank is.
#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

Shape element_shape_of(const NodeView& node, size_t input);
/// As int64.
Tensor element_shape_tensor(const Shape& shape);

/// The shape of one row of a tensor of this shape.
Shape row_shape(const Shape& shape);
/// Throws unless the input is an int32 or int64 scalar.
void require_index_input(const NodeView& node, size_t input);
/// The length of an input that lists indices, which must be that of `rows` if it is given.
int64_t index_count(const NodeView& node, size_t input, std::optional<size_t> rows = {});

}  // namespace actorflow
