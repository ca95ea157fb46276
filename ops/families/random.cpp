// Random tensors.
#include "ops/families/family.hpp"

namespace actorflow {
namespace {

void random_shape(ShapeContext& c) {
  c.output(require_dtype(c.attrs().get<DType>("dtype"), domain::floating), exact_sizes(c, 0));
}

void integers_shape(ShapeContext& c) {
  with_rank(c, 1, 0);
  with_rank(c, 2, 0);
  c.output(common_dtype(c, domain::index, 1), exact_sizes(c, 0));
}

void multinomial_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::floating);
  const Shape logits = with_rank(c, 0, 2);
  require(logits[1] != 0, "there are no classes to draw from");
  const auto count = c.integer(1);
  require(count.value_or(0) >= 0, "the number of samples cannot be negative");
  c.output(require_dtype(c.attrs().get_or("output_dtype", DType::int64), domain::index),
           {logits[0], count.value_or(any)});
}

}  // namespace

std::vector<OpDef> random_ops() {
  return {
      {"Multinomial", 2, multinomial_shape, no_gradient, Effect::random},
      {"RandomShuffle", 1, same_as_inputs(domain::all), Gradient::Kind::refused, Effect::random},
      {"RandomStandardNormal", 1, random_shape, no_gradient, Effect::random},
      {"RandomUniform", 1, random_shape, no_gradient, Effect::random},
      {"RandomUniformInt", 3, integers_shape, no_gradient, Effect::random},
      {"TruncatedNormal", 1, random_shape, no_gradient, Effect::random},
  };
}

Output random_uniform(const Output& sizes, DType dtype) {
  return add_op("RandomUniform", {sizes}, {{"dtype", dtype}});
}
Output random_normal(const Output& sizes, DType dtype) {
  return add_op("RandomStandardNormal", {sizes}, {{"dtype", dtype}});
}
Output truncated_normal(const Output& sizes, DType dtype) {
  return add_op("TruncatedNormal", {sizes}, {{"dtype", dtype}});
}
Output random_integers(const Output& sizes, const Operand& low, const Output& high) {
  return add_op("RandomUniformInt", {sizes, low.like(high), high});
}
Output random_shuffle(const Output& x) { return add_op("RandomShuffle", {x}); }
Output multinomial(const Output& logits, int64_t count) {
  return add_op("Multinomial", {logits, index_scalar(logits, count)});
}

}  // namespace actorflow
