// Declaring, reading and changing variables.
#include "ops/families/variables.hpp"

#include <actorflow/gradients.hpp>

#include "ops/families/indexing.hpp"
#include "ops/node.hpp"

namespace actorflow {
namespace {

const ResourceInfo& variable_of(const NodeView& node) {
  return node.resource(0, ResourceInfo::Kind::variable);
}

void require_fits(const NodeView& node, const TensorType& type, DType dtype, const Shape& shape) {
  require(dtype == type.dtype && shape.is_compatible_with(type.shape),
          "the variable \"{}\" is {} {}, but it is given {} {}", variable_of(node).name, type.dtype,
          type.shape, dtype, shape);
}

/// Also checks that input `indices` can name rows.
Shape row_shape(const NodeView& node, size_t indices) {
  require(domain::index.contains(node.dtype(indices)), "the indices must be int32 or int64, not {}",
          node.dtype(indices));
  const Shape shape = node.variable_type(0).shape;
  require(shape.rank() != 0, "the variable \"{}\" is a scalar, and has no rows",
          variable_of(node).name);
  return shape.slice(1, shape.rank());
}

void handle_shape(ShapeContext& c) {
  const TensorType type{c.attrs().get<DType>("dtype"), c.attrs().get<Shape>("shape")};
  require_dtype(type.dtype, domain::all);
  type.shape.element_count();
  c.output(declare_resource(c.def(), ResourceInfo::Kind::variable, {type}));
}

void read_shape(ShapeContext& c) { c.output(c.variable_type(0).dtype, c.variable_type(0).shape); }

void read_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
}

void is_initialized_shape(ShapeContext& c) {
  variable_of(c);
  c.output(DType::boolean, {});
}

void variable_shape_shape(ShapeContext& c) {
  const DType dtype = require_dtype(c.attrs().get_or("out_type", DType::int32), domain::index);
  const Shape shape = c.variable_type(0).shape;
  require(dtype == DType::int64 ||
              std::all_of(shape.begin(), shape.end(), [](int64_t n) { return n <= INT32_MAX; }),
          "the sizes {} do not fit in int32", shape);
  c.output({.dtype = dtype, .shape = {shape.has_rank() ? shape.rank() : any}, .sizes = shape});
}

void assign_shape(ShapeContext& c) {
  require_fits(c, variable_of(c).components[0], c.dtype(1), c.shape(1));
  if (c.attrs().get_or("validate_shape", false)) require_fits_variable(c, c.dtype(1), c.shape(1));
}

void accumulate_shape(ShapeContext& c) {
  require_fits_variable(c, require_dtype(c.dtype(1), domain::numeric), c.shape(1));
}

void gather_shape(ShapeContext& c) {
  const TensorType type = c.variable_type(0);
  const Shape& indices = c.shape(1);
  const Shape row = row_shape(c, 1);
  const auto batch = c.attrs().get_or<int64_t>("batch_dims", 0);
  if (batch == 0) return c.output(type.dtype, indices.followed_by(row));

  require(batch > 0, "batch_dims cannot be negative");
  if (!type.shape.has_rank() || !indices.has_rank()) return c.output(type.dtype, Shape::unknown());
  require(batch < type.shape.rank() && batch <= indices.rank(),
          "a variable of shape {} and indices of shape {} cannot have {} batch axes", type.shape,
          indices, batch);
  const int axis = static_cast<int>(batch);
  c.output(type.dtype, merge_shapes(type.shape.slice(0, axis), indices.slice(0, axis))
                           .followed_by(indices.slice(axis, indices.rank()))
                           .followed_by(row.slice(axis, row.rank())));
}

const Shape& declared_shape(const Output& handle) {
  return edge_of(handle).info().resource->components[0].shape;
}

Output sizes_behind(const Output& handle) {
  const Shape& declared = declared_shape(handle);
  return declared.is_known() ? sizes(handle.graph(), declared) : add_op("VariableShape", {handle});
}

void gather_gradient(GradientContext& g) {
  g.set(0, [&] {
    const auto batch = g.attrs().get_or<int64_t>("batch_dims", 0);
    if (batch != 0) {
      return ungather(g.upstream(), add_op("ReadVariableOp", {g.input(0)}), g.input(1),
                      index_scalar(g.input(1), batch), batch);
    }
    SparseRows rows{g.input(1), g.upstream()};
    if (rows.indices.shape().rank() != 1) {
      rows.indices = reshape(rows.indices, Shape{any});
      const Output row = slice(sizes_behind(g.input(0)), {1}, {any});
      rows.values =
          reshape(rows.values, concat({cast(shape_of(rows.indices), row.dtype()), row}, 0));
    }
    return densify(rows, row_count(g.input(0)));
  });
}

OpDef scatter_op(std::string name, Domain domain) {
  const auto rule = [domain](ShapeContext& c) {
    require_dtype(c.dtype(2), domain);
    if (c.shape(2).rank() > 0) return require_rows_of_variable(c, 2, 1);
    row_shape(c, 1);
    require_fits_variable(c, c.dtype(2), Shape::unknown());
  };
  return {std::move(name), 3, rule, no_gradient, Effect::writes};
}

Operation change(std::string_view op, const Variable& variable, const Operand& value) {
  Output given = value.like(variable);
  if (!value.output() && variable.shape().rank() != 0) given = fill(shape_of(variable), given);
  return variable.graph().add(op, {variable.handle(), given});
}

Operation scatter(std::string_view op, const Variable& variable, const Output& indices,
                  const Operand& values) {
  return variable.graph().add(op, {variable.handle(), indices, values.like(variable)});
}

}  // namespace

void require_fits_variable(const NodeView& node, DType dtype, const Shape& shape) {
  require_fits(node, node.variable_type(0), dtype, shape);
}

void require_rows_of_variable(const NodeView& node, size_t values, size_t indices) {
  const TensorType wanted{node.variable_type(0).dtype,
                          node.shape(indices).followed_by(row_shape(node, indices))};
  require(node.dtype(values) == wanted.dtype && node.shape(values).is_compatible_with(wanted.shape),
          "indices of shape {} into the variable \"{}\" need values that are {} {}, not {} {}",
          node.shape(indices), variable_of(node).name, wanted.dtype, wanted.shape,
          node.dtype(values), node.shape(values));
}

Output row_count(const Output& handle) {
  const int64_t declared = declared_shape(handle)[0];
  if (declared != any) return index_scalar(handle, declared);
  return reshape(slice(sizes_behind(handle), {0}, {1}), Shape{});
}

std::vector<OpDef> variable_ops() {
  return {
      {"VarHandleOp", 0, handle_shape, no_gradient, Effect::declares},
      {"ReadVariableOp", 1, read_shape, read_gradient, Effect::reads},
      {"ResourceGather", 2, gather_shape, gather_gradient, Effect::reads},
      {"VarIsInitializedOp", 1, is_initialized_shape, no_gradient, Effect::reads},
      {"VariableShape", 1, variable_shape_shape, no_gradient, Effect::reads},
      {"AssignVariableOp", 2, assign_shape, no_gradient, Effect::writes},
      {"AssignAddVariableOp", 2, accumulate_shape, no_gradient, Effect::writes},
      {"AssignSubVariableOp", 2, accumulate_shape, no_gradient, Effect::writes},
      scatter_op("ResourceScatterAdd", domain::numeric),
      scatter_op("ResourceScatterMax", domain::real),
      scatter_op("ResourceScatterMin", domain::real),
      scatter_op("ResourceScatterMul", domain::numeric),
      scatter_op("ResourceScatterSub", domain::numeric),
      scatter_op("ResourceScatterUpdate", domain::all),
  };
}

Operation assign(const Variable& variable, const Operand& value) {
  return change("AssignVariableOp", variable, value);
}
Operation assign_add(const Variable& variable, const Operand& value) {
  return change("AssignAddVariableOp", variable, value);
}
Operation assign_sub(const Variable& variable, const Operand& value) {
  return change("AssignSubVariableOp", variable, value);
}

Output variable_shape(const Variable& variable) {
  return add_op("VariableShape", {variable.handle()});
}
Output gather_rows(const Variable& variable, const Output& indices) {
  return add_op("ResourceGather", {variable.handle(), indices});
}

Operation scatter_update(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterUpdate", variable, indices, values);
}
Operation scatter_add(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterAdd", variable, indices, values);
}
Operation scatter_sub(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterSub", variable, indices, values);
}
Operation scatter_mul(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterMul", variable, indices, values);
}
Operation scatter_min(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterMin", variable, indices, values);
}
Operation scatter_max(const Variable& variable, const Output& indices, const Operand& values) {
  return scatter("ResourceScatterMax", variable, indices, values);
}

}  // namespace actorflow
