// TensorFlow 1's arrays and stacks, whose handles are variants here. An array's gradients gather in
// a second array, and the flows only order them.
#include <actorflow/tensor_list.hpp>

#include "ops/element_shape.hpp"
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void require_handle(const NodeView& node) {
  require(node.dtype(0) == DType::variant, "input 0 must be an array's or a stack's handle");
}

DType array_dtype(const NodeView& node) {
  return require_dtype(node.attrs().get<DType>("dtype"), domain::all);
}

void give_flow(ShapeContext& c) { c.output(DType::float32, {}); }

void create_shape(ShapeContext& c) {
  array_dtype(c);
  require_index_input(c, 0);
  c.output(DType::variant, {});
  give_flow(c);
}

void gradient_array_shape(ShapeContext& c) {
  require_handle(c);
  c.output(DType::variant, {});
  give_flow(c);
}

void read_shape(ShapeContext& c) {
  require_handle(c);
  require_index_input(c, 1);
  c.output(array_dtype(c), c.attrs().get_or("element_shape", Shape::unknown()));
}

void gather_shape(ShapeContext& c) {
  require_handle(c);
  const Shape element = c.attrs().get_or("element_shape", Shape::unknown());
  c.output(array_dtype(c), Shape{index_count(c, 1)}.followed_by(element));
}

void write_shape(ShapeContext& c) {
  require_handle(c);
  require_index_input(c, 1);
  require_dtype(c.dtype(2), domain::all);
  give_flow(c);
}

void scatter_shape(ShapeContext& c) {
  require_handle(c);
  index_count(c, 1, 2);
  give_flow(c);
}

void concat_shape(ShapeContext& c) {
  require_handle(c);
  c.output(array_dtype(c),
           Shape{any}.followed_by(c.attrs().get_or("element_shape_except0", Shape::unknown())));
  c.output(DType::int64, {any});
}

void split_shape(ShapeContext& c) {
  require_handle(c);
  require_dtype(c.dtype(1), domain::all);
  row_shape(c.shape(1));
  index_count(c, 2);
  give_flow(c);
}

void size_shape(ShapeContext& c) {
  require_handle(c);
  c.output(DType::int32, {});
}

void stack_shape(ShapeContext& c) {
  require_index_input(c, 0);
  c.output(DType::variant, {});
}

void push_shape(ShapeContext& c) {
  require_handle(c);
  if (c.dtype(1) == DType::resource)
    fail(ErrorCode::unimplemented, "it pushes a variable's handle");
  c.output(c.dtype(1), c.shape(1));
}

void pop_shape(ShapeContext& c) {
  require_handle(c);
  const auto dtype = c.attrs().get<DType>("elem_type");
  c.output(dtype == DType::resource ? DType::variant : dtype, Shape::unknown());
}

Operation gradient_array(const GradientContext& g, const Output& flow) {
  return add_op("TensorArrayGradV3", {g.input(0), flow}, {{"source", g.source()}});
}

Gradient by_writing(const std::string& op) {
  return [op](GradientContext& g) {
    g.set(2, [&] {
      const Operation array = gradient_array(g, g.input(2));
      return add_op(op, {array.output(0), g.input(1), g.upstream(), array.output(1)});
    });
  };
}

Gradient by_reading(const std::string& op) {
  return [op](GradientContext& g) {
    g.set(3, [&] { return g.upstream(); });
    g.set(2, [&] {
      // It follows the write as well, which tells the shape of a gradient that nothing gave.
      const Operation array = gradient_array(g, g.upstream() + g.output());
      return add_op(op, {array.output(0), g.input(1), array.output(1)},
                    {{"dtype", g.input(2).dtype()}});
    });
  };
}

void concat_gradient(GradientContext& g) {
  g.set(1, [&] {
    const Operation array = gradient_array(g, g.input(1));
    return add_op("TensorArraySplitV3",
                  {array.output(0), g.upstream(), g.output(1), array.output(1)});
  });
}

void split_gradient(GradientContext& g) {
  g.set(3, [&] { return g.upstream(); });
  g.set(1, [&] {
    const Operation array = gradient_array(g, g.upstream() + g.output());
    return add_op("TensorArrayConcatV3", array.outputs(), {{"dtype", g.input(1).dtype()}});
  });
}

Attrs attrs_of(const TensorType& element) {
  return {{"dtype", element.dtype}, {"element_shape", element.shape}};
}

}  // namespace

std::vector<OpDef> tensor_array_ops() {
  std::vector<OpDef> ops{
      {"StackCloseV2", 1, require_handle, no_gradient},
      {"StackPopV2", 1, pop_shape, no_gradient},
      {"StackPushV2", 2, push_shape, no_gradient},
      {"StackV2", 1, stack_shape, no_gradient},
      {"TensorArrayCloseV3", 1, require_handle, no_gradient},
      {"TensorArrayConcatV3", 2, concat_shape, concat_gradient},
      {"TensorArrayGatherV3", 3, gather_shape, by_writing("TensorArrayScatterV3")},
      {"TensorArrayGradV3", 2, gradient_array_shape, no_gradient},
      {"TensorArrayReadV3", 3, read_shape, by_writing("TensorArrayWriteV3")},
      {"TensorArrayScatterV3", 4, scatter_shape, by_reading("TensorArrayGatherV3")},
      {"TensorArraySizeV3", 2, size_shape, no_gradient},
      {"TensorArraySplitV3", 4, split_shape, split_gradient},
      {"TensorArrayV3", 1, create_shape, no_gradient},
      {"TensorArrayWriteV3", 4, write_shape, by_reading("TensorArrayReadV3")},
  };
  for (OpDef& op : ops) op.effect = Effect::local;
  return ops;
}

TensorArray::TensorArray(const Output& size, const TensorType& element,
                         const TensorArrayOptions& options)
    : element_{element} {
  Attrs attrs = attrs_of(element);
  attrs.set("dynamic_size", options.dynamic_size);
  attrs.set("clear_after_read", options.clear_after_read);
  handle_ = add_op("TensorArrayV3", {size}, attrs);
  flow_ = handle_.operation().output(1);
}

TensorArray TensorArray::with_flow(const Output& flow) const {
  TensorArray later = *this;
  later.flow_ = flow;
  return later;
}

Output TensorArray::size() const { return add_op("TensorArraySizeV3", {handle_, flow_}); }

Output TensorArray::read(const Output& index) const {
  return add_op("TensorArrayReadV3", {handle_, index, flow_}, attrs_of(element_));
}

Output TensorArray::gather(const Output& indices) const {
  return add_op("TensorArrayGatherV3", {handle_, indices, flow_}, attrs_of(element_));
}

TensorArray TensorArray::write(const Output& index, const Output& item) const {
  return with_flow(add_op("TensorArrayWriteV3", {handle_, index, item, flow_}));
}

TensorArray TensorArray::scatter(const Output& indices, const Output& rows) const {
  return with_flow(add_op("TensorArrayScatterV3", {handle_, indices, rows, flow_}));
}

TensorStack::TensorStack(Graph graph, DType dtype)
    : handle_{add_op("StackV2", {graph.constant(-1)}, {{"elem_type", dtype}})}, dtype_{dtype} {}

Output TensorStack::push(const Output& item) const {
  return add_op("StackPushV2", {handle_, item});
}

Output TensorStack::pop() const { return add_op("StackPopV2", {handle_}, {{"elem_type", dtype_}}); }

}  // namespace actorflow
