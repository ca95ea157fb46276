// Where values enter a graph, and ops that change nothing.
#include <actorflow/functions.hpp>

#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void const_shape(ShapeContext& c) {
  const auto& value = c.attrs().get<Tensor>("value");
  require(value.has_value(), "the tensor holds no value");
  c.output({value.dtype(), value.shape(), value});
}

void placeholder_shape(ShapeContext& c) {
  c.output(require_dtype(c.attrs().get<DType>("dtype"), domain::all),
           c.attrs().get_or("shape", Shape::unknown()));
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

void forward_first(ShapeContext& c, size_t count) {
  for (size_t i = 0; i < count; ++i) c.forward(i);
}

void identity_n_shape(ShapeContext& c) { forward_first(c, c.input_count()); }

void identity_n_gradient(GradientContext& g) {
  for (size_t i = 0; i < g.input_count(); ++i) {
    if (g.reaches(i)) g.set(i, [&] { return g.upstream(i); });
  }
}

/// Its inputs are a call's results and then its arguments, and it gives the results.
void call_results_shape(ShapeContext& c) { forward_first(c, c.attrs().get<int64_t>("results")); }

void call_results_gradient(GradientContext& g) {
  const size_t results = g.operation().output_count();
  Outputs inputs;
  for (size_t i = results; i < g.input_count(); ++i) inputs.push_back(g.input(i));
  for (size_t i = 0; i < results; ++i) inputs.push_back(g.upstream(i));
  const Function gradient{g.operation().graph(), g.attrs().get<std::string>("gradient")};
  const Outputs found = gradient(inputs);
  require(found.size() == g.input_count() - results,
          "\"{}\" must give a gradient for each argument", gradient.name());
  for (size_t i = 0; i < found.size(); ++i) g.set(results + i, [&] { return found[i]; });
}

/// See ops/building/stand_ins.hpp.
void stand_in_shape(ShapeContext& c) {
  for (const DType dtype : c.attrs().get_or<std::vector<DType>>("_dtypes", {})) {
    c.output(dtype, Shape::unknown());
  }
}

}  // namespace

std::vector<OpDef> basic_ops() {
  constexpr OpTraits any_input{.takes_handles = true};
  const Arity many = Arity::at_least(0);
  return {
      {"Const", 0, const_shape, no_gradient},
      {"CallResults", many, call_results_shape, call_results_gradient, Effect::none, any_input},
      {"Identity", 1, identity_shape, identity_gradient, Effect::none, any_input},
      {"IdentityN", many, identity_n_shape, identity_n_gradient, Effect::none, any_input},
      {"Invalid", many, stand_in_shape, Gradient::Kind::refused, Effect::local},
      {"Unsupported", many, stand_in_shape, Gradient::Kind::refused, Effect::local},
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
