// Lists of tensors and optionals, which are values. The gradient of one is another like it.
#include <actorflow/tensor_list.hpp>

#include "ops/element_shape.hpp"
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void require_variant(const NodeView& node) {
  require(node.dtype(0) == DType::variant, "input 0 must be a variant, not {}", node.dtype(0));
}

void require_item(DType dtype) { require(dtype != DType::resource, "it cannot hold a handle"); }

DType element_dtype(const NodeView& node) {
  const auto dtype = node.attrs().get<DType>("element_dtype");
  require_item(dtype);
  return dtype;
}

void give_variant(ShapeContext& c) { c.output(DType::variant, {}); }

void create_shape(ShapeContext& c) {
  element_dtype(c);
  element_shape_of(c, 0);
  require_index_input(c, 1);
  give_variant(c);
}

void from_tensor_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::all);
  merge_shapes(row_shape(c.shape(0)), element_shape_of(c, 1));
  give_variant(c);
}

void scatter_shape(ShapeContext& c) {
  index_count(c, 1, 0);
  merge_shapes(row_shape(c.shape(0)), element_shape_of(c, 2));
  require_index_input(c, 3);
  give_variant(c);
}

void scatter_into_shape(ShapeContext& c) {
  require_variant(c);
  index_count(c, 2, 1);
  give_variant(c);
}

/// For a list, an index and perhaps an item.
void indexed_change_shape(ShapeContext& c) {
  require_variant(c);
  require_index_input(c, 1);
  require_item(c.dtype(c.input_count() - 1));
  give_variant(c);
}

void push_back_shape(ShapeContext& c) {
  require_variant(c);
  require_item(c.dtype(1));
  give_variant(c);
}

void pop_back_shape(ShapeContext& c) {
  require_variant(c);
  give_variant(c);
  c.output(element_dtype(c), element_shape_of(c, 1));
}

void get_item_shape(ShapeContext& c) {
  require_variant(c);
  require_index_input(c, 1);
  c.output(element_dtype(c), element_shape_of(c, 2));
}

void give_rows(ShapeContext& c, int64_t count, size_t shape_input) {
  require_variant(c);
  c.output(require_dtype(element_dtype(c), domain::all),
           Shape{count}.followed_by(element_shape_of(c, shape_input)));
}

void stack_shape(ShapeContext& c) { give_rows(c, c.attrs().get_or("num_elements", any), 1); }
void gather_shape(ShapeContext& c) { give_rows(c, index_count(c, 1), 2); }

void concat_shape(ShapeContext& c) {
  require_variant(c);
  index_count(c, 2);
  c.output(require_dtype(element_dtype(c), domain::all),
           Shape{any}.followed_by(row_shape(element_shape_of(c, 1))));
  c.output(DType::int64, {any});
}

void split_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::all);
  merge_shapes(row_shape(c.shape(0)), row_shape(element_shape_of(c, 1)));
  index_count(c, 2);
  give_variant(c);
}

ShapeRule tells(DType dtype) {
  return [dtype](ShapeContext& c) {
    require_variant(c);
    c.output(dtype, {});
  };
}

void element_shape_shape(ShapeContext& c) {
  require_variant(c);
  c.output(require_dtype(c.attrs().get_or("shape_type", DType::int32), domain::index),
           Shape::unknown());
}

void optional_shape(ShapeContext& c) {
  for (size_t i = 0; i < c.input_count(); ++i) require_item(c.dtype(i));
  give_variant(c);
}

void optional_values_shape(ShapeContext& c) {
  require_variant(c);
  const auto& dtypes = c.attrs().get<std::vector<DType>>("output_types");
  auto shapes = c.attrs().get_or<std::vector<Shape>>("output_shapes", {});
  shapes.resize(dtypes.size(), Shape::unknown());
  for (size_t i = 0; i < dtypes.size(); ++i) c.output(dtypes[i], shapes[i]);
}

Attrs holding(DType dtype) { return {{"element_dtype", dtype}}; }

Output shape_constant(Graph graph, const Shape& shape) {
  return graph.constant(narrowed(element_shape_tensor(shape)));
}

Output item_sizes(const Output& item) {
  return item.dtype() == DType::variant ? shape_constant(item.graph(), {}) : shape_of(item);
}

Output row_sizes(const Output& rows) {
  const Shape shape = row_shape(rows.shape());
  return shape.is_known() ? sizes(rows.graph(), shape) : slice(shape_of(rows), {1}, {any});
}

/// The gradient `list`, cut back to the length of the node's first input.
Output as_long_as_input(const GradientContext& g, const Output& list) {
  return add_op("TensorListResize", {list, add_op("TensorListLength", {g.input(0)})});
}

Output rows_at(const Output& list, const Output& indices, const Output& like) {
  return add_op("TensorListGather", {list, indices, row_sizes(like)}, holding(like.dtype()));
}

void from_tensor_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("TensorListStack", {g.upstream(), row_sizes(g.input(0))},
                  holding(g.input(0).dtype()));
  });
}

void stack_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("TensorListFromTensor", {g.upstream(), g.input(1)}); });
}

void push_back_gradient(GradientContext& g) {
  const Output item = g.input(1);
  const Operation pop =
      add_op("TensorListPopBack", {g.upstream(), item_sizes(item)}, holding(item.dtype()));
  g.set(0, [&] { return pop.output(0); });
  g.set(1, [&] { return pop.output(1); });
}

void pop_back_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("TensorListPushBack", {g.upstream(0), g.upstream(1)}); });
}

void get_item_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("TensorListSetItem", {zeros_like(g.input(0)), g.input(1), g.upstream()});
  });
}

/// The item is read before the list is changed, which then needs no copy.
void set_item_gradient(GradientContext& g) {
  const Output item =
      add_op("TensorListGetItem", {g.upstream(), g.input(1), item_sizes(g.input(2))},
             holding(g.input(2).dtype()));
  g.set(2, [&] { return item; });
  g.set(0, [&] {
    const Output rest = add_op("TensorListSetItem", {g.upstream(), g.input(1), zeros_like(item)});
    const bool grows = g.attrs().get_or("resize_if_index_out_of_bounds", false);
    return grows ? as_long_as_input(g, rest) : rest;
  });
}

void gather_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("TensorListScatterIntoExistingList",
                  {zeros_like(g.input(0)), g.upstream(), g.input(1)}, {{"_adds", true}});
  });
}

void scatter_gradient(GradientContext& g) {
  g.set(0, [&] { return rows_at(g.upstream(), g.input(1), g.input(0)); });
}

void scatter_into_gradient(GradientContext& g) {
  const Output rows = rows_at(g.upstream(), g.input(2), g.input(1));
  g.set(1, [&] { return rows; });
  g.set(0, [&] {
    const Output rest = add_op("TensorListScatterIntoExistingList",
                               {g.upstream(), zeros_like(rows), g.input(2)}, g.attrs());
    return as_long_as_input(g, rest);
  });
}

void concat_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("TensorListSplit", {g.upstream(), g.input(1), g.output(1)}); });
}

void split_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output rest = row_sizes(g.input(0));
    const Output element = concat({cast(index_list(rest, {any}), rest.dtype()), rest}, 0);
    return add_op("TensorListConcatV2", {g.upstream(), element, g.input(2)},
                  holding(g.input(0).dtype()));
  });
}

void resize_gradient(GradientContext& g) {
  g.set(0, [&] { return as_long_as_input(g, g.upstream()); });
}

void optional_gradient(GradientContext& g) {
  std::vector<TensorType> types;
  for (size_t i = 0; i < g.input_count(); ++i)
    types.push_back({g.input(i).dtype(), g.input(i).shape()});
  const Outputs values = optional_values(g.upstream(), types);
  for (size_t i = 0; i < values.size(); ++i) g.set(i, [&] { return values[i]; });
}

void optional_values_gradient(GradientContext& g) {
  Outputs values;
  for (size_t i = 0; i < g.operation().output_count(); ++i) values.push_back(g.upstream(i));
  g.set(0, [&] { return optional_of(values); });
}

}  // namespace

std::vector<OpDef> list_ops() {
  std::vector<OpDef> ops{
      {"EmptyTensorList", 2, create_shape, no_gradient},
      {"OptionalFromValue", Arity::at_least(1), optional_shape, optional_gradient},
      {"OptionalGetValue", 1, optional_values_shape, optional_values_gradient},
      {"OptionalHasValue", 1, tells(DType::boolean), no_gradient},
      {"OptionalNone", 0, optional_shape, no_gradient},
      {"TensorListConcatV2", 3, concat_shape, concat_gradient},
      {"TensorListElementShape", 1, element_shape_shape, no_gradient},
      {"TensorListFromTensor", 2, from_tensor_shape, from_tensor_gradient},
      {"TensorListGather", 3, gather_shape, gather_gradient},
      {"TensorListGetItem", 3, get_item_shape, get_item_gradient},
      {"TensorListLength", 1, tells(DType::int32), no_gradient},
      {"TensorListPopBack", 2, pop_back_shape, pop_back_gradient},
      {"TensorListPushBack", 2, push_back_shape, push_back_gradient},
      {"TensorListReserve", 2, create_shape, no_gradient},
      {"TensorListResize", 2, indexed_change_shape, resize_gradient},
      {"TensorListScatterIntoExistingList", 3, scatter_into_shape, scatter_into_gradient},
      {"TensorListScatterV2", 4, scatter_shape, scatter_gradient},
      {"TensorListSetItem", 3, indexed_change_shape, set_item_gradient},
      {"TensorListSplit", 3, split_shape, split_gradient},
      {"TensorListStack", 2, stack_shape, stack_gradient},
  };
  for (OpDef& op : ops) op.traits.takes_handles = true;
  return ops;
}

TensorList::TensorList(Output value, const TensorType& element)
    : value_{std::move(value)}, element_{element} {
  require(value_.dtype() == DType::variant, "\"{}\" is not a list", value_.name());
}

TensorList TensorList::empty(Graph graph, const TensorType& element) {
  return {add_op("EmptyTensorList", {shape_constant(graph, element.shape), graph.constant(-1)},
                 holding(element.dtype)),
          element};
}

TensorList TensorList::reserve(const Output& size, const TensorType& element) {
  return {add_op("TensorListReserve", {shape_constant(size.graph(), element.shape), size},
                 holding(element.dtype)),
          element};
}

TensorList TensorList::from_rows(const Output& x) {
  const TensorType element{x.dtype(), row_shape(x.shape())};
  return {add_op("TensorListFromTensor", {x, shape_constant(x.graph(), element.shape)}), element};
}

Output TensorList::size() const { return add_op("TensorListLength", {value_}); }
Output TensorList::element_shape() const { return add_op("TensorListElementShape", {value_}); }

Output TensorList::get(const Output& index) const {
  return add_op("TensorListGetItem", {value_, index, shape_constant(index.graph(), element_.shape)},
                holding(element_.dtype));
}

Output TensorList::stack(int64_t size) const {
  return add_op("TensorListStack", {value_, shape_constant(value_.graph(), element_.shape)},
                {{"element_dtype", element_.dtype}, {"num_elements", size}});
}

Output TensorList::gather(const Output& indices) const {
  return add_op("TensorListGather",
                {value_, indices, shape_constant(value_.graph(), element_.shape)},
                holding(element_.dtype));
}

TensorList TensorList::set(const Output& index, const Output& item) const {
  return {add_op("TensorListSetItem", {value_, index, item}), element_};
}

TensorList TensorList::scatter(const Output& indices, const Output& rows) const {
  return {add_op("TensorListScatterIntoExistingList", {value_, rows, indices}), element_};
}

TensorList TensorList::push_back(const Output& item) const {
  return {add_op("TensorListPushBack", {value_, item}), element_};
}

std::pair<TensorList, Output> TensorList::pop_back() const {
  const Operation pop =
      add_op("TensorListPopBack", {value_, shape_constant(value_.graph(), element_.shape)},
             holding(element_.dtype));
  return {{pop.output(0), element_}, pop.output(1)};
}

Output optional_of(const Outputs& values) { return add_op("OptionalFromValue", values); }
Output optional_none(Graph graph) { return graph.add("OptionalNone").output(); }
Output optional_has_value(const Output& optional) { return add_op("OptionalHasValue", {optional}); }

Outputs optional_values(const Output& optional, const std::vector<TensorType>& types) {
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const TensorType& type : types) {
    dtypes.push_back(type.dtype);
    shapes.push_back(type.shape);
  }
  const Attrs attrs{{"output_types", dtypes}, {"output_shapes", shapes}};
  return optional.graph().add("OptionalGetValue", {optional}, attrs).outputs();
}

}  // namespace actorflow
