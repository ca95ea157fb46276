// Ops that change no value, but check, describe or mark one.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void assert_shape(ShapeContext& c) {
  require(c.dtype(0) == DType::boolean, "the condition must be bool, not {}", c.dtype(0));
  with_rank(c, 0, 0);
  for (size_t input = 1; input < c.input_count(); ++input)
    require_dtype(c.dtype(input), domain::all);
}

void format_shape(ShapeContext& c) {
  const auto pattern = c.attrs().get_or<std::string>("template", "%s");
  const auto placeholder = c.attrs().get_or<std::string>("placeholder", "%s");
  require(!placeholder.empty(), "the placeholder cannot be empty");
  size_t places = 0;
  for (size_t at = pattern.find(placeholder); at != std::string::npos;
       at = pattern.find(placeholder, at + placeholder.size()))
    ++places;
  require(places == c.input_count(), "the template has {} placeholders, but there are {} inputs",
          places, c.input_count());
  for (size_t input = 0; input < places; ++input) require_dtype(c.dtype(input), domain::all);
  c.output(DType::string, Shape{});
}

void print_shape(ShapeContext& c) {
  require(c.dtype(0) == DType::string, "the text must be a string, not {}", c.dtype(0));
  with_rank(c, 0, 0);
}

void sleep_shape(ShapeContext& c) {
  const auto seconds = c.attrs().get<double>("seconds");
  require(seconds >= 0 && seconds <= 86'400, "it can sleep for up to a day, not for {} seconds",
          seconds);
}

void check_numerics_gradient(GradientContext& g) {
  g.set(0, [&] {
    return check_numerics(g.upstream(),
                          "the gradient of " + g.attrs().get_or<std::string>("message", ""));
  });
}

void ensure_shape_shape(ShapeContext& c) {
  c.output(c.dtype(0), merge_shapes(c.shape(0), c.attrs().get<Shape>("shape")));
}

void unchanged(ShapeContext& c) { c.forward(0); }

void passed_on(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
}

}  // namespace

std::vector<OpDef> check_ops() {
  const ShapeRule floating = same_as_inputs(domain::floating);
  return {
      {"Assert", Arity::at_least(1), assert_shape, no_gradient, Effect::local},
      {"CheckNumerics", 1, floating, check_numerics_gradient, Effect::local},
      {"CheckNumericsV2", 1, floating, check_numerics_gradient, Effect::local},
      {"EnsureShape", 1, ensure_shape_shape, passed_on},
      {"PreventGradient", 1, unchanged, Gradient::Kind::refused},
      {"PrintV2", 1, print_shape, no_gradient, Effect::local},
      {"Sleep", 0, sleep_shape, no_gradient, Effect::local},
      {"Snapshot", 1, unchanged, passed_on},
      {"StringFormat", Arity::at_least(0), format_shape, no_gradient},
  };
}

Operation assert_that(const Output& condition, const std::vector<Output>& data, int64_t summarize) {
  std::vector<Output> inputs{condition};
  inputs.insert(inputs.end(), data.begin(), data.end());
  return condition.graph().add("Assert", inputs, {{"summarize", summarize}});
}

Output check_numerics(const Output& x, std::string_view message) {
  return add_op("CheckNumerics", {x}, {{"message", std::string{message}}});
}

Output ensure_shape(const Output& x, const Shape& shape) {
  return add_op("EnsureShape", {x}, {{"shape", shape}});
}

Output prevent_gradient(const Output& x) { return add_op("PreventGradient", {x}); }

}  // namespace actorflow
