#include "ops/element_shape.hpp"

#include "ops/families/family.hpp"

namespace actorflow {

Shape element_shape_of(const NodeView& node, size_t input) {
  require_dtype(node.dtype(input), domain::index);
  return node.shape(input).rank() <= 0 ? Shape::unknown() : node.sizes(input);
}

Tensor element_shape_tensor(const Shape& shape) {
  return shape.has_rank() ? Tensor::of<int64_t>({shape.begin(), shape.end()})
                          : Tensor::scalar<int64_t>(-1);
}

Shape row_shape(const Shape& shape) {
  require(shape.rank() != 0, "a scalar has no rows");
  return shape.has_rank() ? shape.slice(1, shape.rank()) : shape;
}

void require_index_input(const NodeView& node, size_t input) {
  require_dtype(node.dtype(input), domain::index);
  with_rank(node, input, 0);
}

int64_t index_count(const NodeView& node, size_t input, std::optional<size_t> rows) {
  require_dtype(node.dtype(input), domain::index);
  const Shape count = with_rank(node, input, 1);
  if (!rows) return count[0];
  require_dtype(node.dtype(*rows), domain::all);
  row_shape(node.shape(*rows));
  return merge_shapes(count, {node.shape(*rows)[0]})[0];
}

}  // namespace actorflow
