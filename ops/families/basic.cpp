// Where values enter a graph, and ops that change nothing.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void const_shape(ShapeContext& c) {
  const auto& value = c.attrs().get<Tensor>("value");
  require(value.has_value(), "the tensor holds no value");
  c.output({value.dtype(), value.shape(), value});
}

void placeholder_shape(ShapeContext& c) {
  c.output(c.attrs().get<DType>("dtype"), c.attrs().get_or("shape", Shape::unknown()));
}

void placeholder_with_default_shape(ShapeContext& c) {
  const Shape shape = c.attrs().get_or("shape", Shape::unknown());
  merge_shapes(c.shape(0), shape);
  c.output(c.dtype(0), shape);
}

void identity_shape(ShapeContext& c) { c.forward(0); }

void identity_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
}

}  // namespace

std::vector<OpDef> basic_ops() {
  return {
      {"Const", 0, const_shape, no_gradient},
      {"Identity", 1, identity_shape, identity_gradient},
      {"NoOp", 0, [](ShapeContext&) {}, no_gradient},
      {"Placeholder", 0, placeholder_shape, no_gradient},
      {"PlaceholderWithDefault", 1, placeholder_with_default_shape, identity_gradient},
      {"StopGradient", 1, identity_shape, no_gradient},
  };
}

Output identity(const Output& x, std::string_view name) {
  return x.graph().add("Identity", {x}, {}, name).output();
}

Output stop_gradient(const Output& x) { return add_op("StopGradient", {x}); }

Output placeholder_with_default(std::string_view name, const Output& fallback, const Shape& shape) {
  const Attrs attrs{{"dtype", fallback.dtype()}, {"shape", shape}};
  return fallback.graph().add("PlaceholderWithDefault", {fallback}, attrs, name).output();
}

Operation group(const std::vector<Operation>& operations, std::string_view name) {
  require(!operations.empty(), "group() needs at least one operation");
  Graph graph = operations.front().graph();
  const auto scope = graph.control_dependencies(operations);
  return graph.add("NoOp", {}, {}, name);
}

}  // namespace actorflow
