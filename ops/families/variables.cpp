// Declaring, reading and changing variables, optimizer updates included.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

const TensorType& variable_type(const NodeView& node, size_t input) {
  return node.resource(input, ResourceInfo::Kind::variable).components[0];
}

void handle_shape(ShapeContext& c) {
  const TensorType type{c.attrs().get<DType>("dtype"), c.attrs().get<Shape>("shape")};
  require_dtype(type.dtype, domain::all);
  type.shape.element_count();
  c.output(declare_resource(c.def(), ResourceInfo::Kind::variable, {type}));
}

void read_shape(ShapeContext& c) { c.output(variable_type(c, 0).dtype, variable_type(c, 0).shape); }

void read_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
}

void is_initialized_shape(ShapeContext& c) {
  variable_type(c, 0);
  c.output(DType::boolean, {});
}

void require_fits_variable(const NodeView& node, DType dtype, const Shape& shape) {
  const ResourceInfo& variable = node.resource(0, ResourceInfo::Kind::variable);
  const TensorType& type = variable.components[0];
  require(dtype == type.dtype && shape.is_compatible_with(type.shape),
          "the variable \"{}\" is {} {}, but it is given {} {}", variable.name, type.dtype,
          type.shape, dtype, shape);
}

ShapeRule assignment(Domain domain) {
  return [domain](ShapeContext& c) {
    require_fits_variable(c, require_dtype(c.dtype(1), domain), c.shape(1));
  };
}

/// `signature` has a letter for each input: a (v)ariable or slot, the (g)radient, or a (s)calar.
OpDef update(std::string name, std::string_view signature) {
  const auto rule = [signature](ShapeContext& c) {
    const DType dtype = require_dtype(variable_type(c, 0).dtype, domain::floating);
    for (size_t i = 1; i < signature.size(); ++i) {
      if (signature[i] == 'v') {
        require_fits_variable(c, variable_type(c, i).dtype, variable_type(c, i).shape);
      } else if (signature[i] == 'g') {
        require_fits_variable(c, c.dtype(i), c.shape(i));
      } else {
        require((c.dtype(i) == dtype || c.dtype(i) == DType::float32) &&
                    c.shape(i).is_compatible_with({}),
                "input {} must be a {} scalar, not {} {}", i, dtype, c.dtype(i), c.shape(i));
      }
    }
  };
  return {std::move(name), signature.size(), rule, no_gradient, Effect::commits};
}

Operation change(std::string_view op, const Variable& variable, const Operand& value) {
  Output given = value.like(variable);
  if (!value.output() && variable.shape().rank() > 0) given = fill(shape_of(variable), given);
  return variable.graph().add(op, {variable.handle(), given});
}

}  // namespace

std::vector<OpDef> variable_ops() {
  return {
      {"VarHandleOp", 0, handle_shape, no_gradient, Effect::declares},
      {"ReadVariableOp", 1, read_shape, read_gradient, Effect::reads},
      {"VarIsInitializedOp", 1, is_initialized_shape, no_gradient, Effect::reads},
      {"AssignVariableOp", 2, assignment(domain::all), no_gradient, Effect::writes},
      {"AssignAddVariableOp", 2, assignment(domain::numeric), no_gradient, Effect::writes},
      {"AssignSubVariableOp", 2, assignment(domain::numeric), no_gradient, Effect::writes},
      update("ResourceApplyAdagrad", "vvsg"),
      update("ResourceApplyAdam", "vvvssssssg"),
      update("ResourceApplyGradientDescent", "vsg"),
      update("ResourceApplyMomentum", "vvsgs"),
      update("ResourceApplyRMSProp", "vvvssssg"),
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

}  // namespace actorflow
