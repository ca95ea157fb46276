#include "ops/families/family.hpp"

namespace actorflow {

Tensor narrowed(const Tensor& wide) {
  const Tensor narrow = wide.cast(DType::int32);
  return narrow.cast(DType::int64) == wide ? narrow : wide;
}

DType require_dtype(DType dtype, Domain domain) {
  require(domain.contains(dtype), "it takes {} values, not {}", domain.name, dtype);
  return dtype;
}

DType common_dtype(const NodeView& node, Domain domain, size_t first, size_t last) {
  for (size_t input = first + 1; input < std::min(last, node.input_count()); ++input) {
    require(node.dtype(input) == node.dtype(first), "cannot mix {} and {}: cast one of them",
            node.dtype(first), node.dtype(input));
  }
  return require_dtype(node.dtype(first), domain);
}

Shape common_shape(const NodeView& node, size_t first, size_t last) {
  Shape shape = Shape::unknown();
  for (size_t input = first; input < std::min(last, node.input_count()); ++input) {
    shape = merge_shapes(shape, node.shape(input));
  }
  return shape;
}

Shape with_rank(const NodeView& node, size_t input, int rank) {
  const auto shape = node.shape(input).merge(Shape::of_rank(rank));
  require(shape.has_value(), "input {} must have rank {}, but its shape is {}", input, rank,
          node.shape(input));
  return *shape;
}

Shape merge_shapes(const Shape& a, const Shape& b) {
  const auto merged = a.merge(b);
  require(merged.has_value(), "the shapes {} and {} must agree", a, b);
  return *merged;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  Shape result;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    const int64_t x = from_end <= a.rank() ? a[-from_end] : 1;
    const int64_t y = from_end <= b.rank() ? b[-from_end] : 1;
    require(x == y || x == 1 || y == 1 || x == any || y == any, "cannot broadcast {} with {}", a,
            b);
    result.push_back(x == 1 || (x == any && y != 1) ? y : x);
  }
  return result;
}

Shape exact_sizes(const NodeView& node, size_t input) {
  const Shape shape = node.sizes(input);
  require(shape.is_known() || node.value(input) == nullptr, "a dimension cannot have size -1");
  return shape;
}

int64_t add_sizes(int64_t a, int64_t b) {
  int64_t total = any;
  require(a == any || b == any || !__builtin_add_overflow(a, b, &total), "a size overflows");
  return total;
}

ShapeRule same_as_inputs(Domain domain) {
  return [domain](ShapeContext& c) { c.output(common_dtype(c, domain), common_shape(c)); };
}

ValueInfo declare_resource(const NodeDef& def, ResourceInfo::Kind kind,
                           std::vector<TensorType> components) {
  const auto container = def.attrs.get_or<std::string>("container", "");
  require(container.find('@') == std::string::npos, "a container's name cannot hold an @");
  std::string name = def.attrs.get_or<std::string>("shared_name", "");
  if (name.empty()) name = def.name;
  if (!container.empty()) name += "@" + container;
  const bool pads = def.op == "PaddingFIFOQueueV2";
  return {.dtype = DType::resource,
          .resource = std::make_shared<ResourceInfo>(
              ResourceInfo{kind, std::move(name), std::move(components), pads})};
}

Output add_op(std::string_view op, const std::vector<Output>& inputs, Attrs attrs) {
  require(!inputs.empty(), "{} needs at least one input", op);
  return inputs.front().graph().add(op, inputs, std::move(attrs)).output();
}

Output index_list(const Output& beside, const std::vector<int64_t>& values) {
  return beside.graph().constant(narrowed(Tensor::of(values)));
}

Output index_scalar(const Output& beside, int64_t value) {
  return beside.graph().constant(narrowed(Tensor::scalar(value)));
}

Output unbroadcast(const Output& gradient, const Output& operand) {
  const Shape& shape = operand.shape();
  if (shape.is_known() && shape == gradient.shape()) return gradient;
  if (shape.rank() == 0) return sum(gradient);
  const Output sizes = shape_of(operand);
  if (const int rank = gradient.shape().rank(); shape.is_known() && rank >= shape.rank()) {
    Axes repeated;
    for (int axis = 0; axis < rank; ++axis) {
      if (axis < rank - shape.rank() || shape[axis - rank] == 1) repeated.push_back(axis);
    }
    const Output total = repeated.empty() ? gradient : sum(gradient, repeated);
    return total.shape() == shape ? total : reshape(total, sizes);
  }
  const Output axes = add_op("BroadcastGradientArgs", {sizes, shape_of(gradient)});
  return reshape(add_op("Sum", {gradient, axes}), sizes);
}

}  // namespace actorflow
