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

void key_counter_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::index);
  require(c.shape(0).is_compatible_with({2}), "the seed must have shape [2], not {}", c.shape(0));
  c.output(DType::uint64, {1});
  c.output(DType::uint64, {2});
}

/// Inputs 1 to 3 of a stateless op.
void check_generator(ShapeContext& c) {
  constexpr int64_t threefry = 2;
  require(c.dtype(1) == DType::uint64 && c.dtype(2) == DType::uint64,
          "the key and the counter must be uint64, not {} and {}", c.dtype(1), c.dtype(2));
  require(c.shape(1).is_compatible_with({1}), "the key must have shape [1], not {}", c.shape(1));
  with_rank(c, 3, 0);
  const int64_t algorithm = c.integer(3).value_or(threefry);
  require(algorithm >= 1 && algorithm <= 3, "the algorithm must be 1, 2 or 3, not {}", algorithm);
  const int64_t words = with_rank(c, 2, 1)[0];
  const int64_t needed = algorithm == threefry ? 1 : 2;
  require(words == any || words >= needed, "the counter has {} elements, but needs {}", words,
          needed);
}

void stateless_shape(ShapeContext& c) {
  check_generator(c);
  c.output(require_dtype(c.attrs().get_or("dtype", DType::float32), domain::floating),
           exact_sizes(c, 0));
}

void stateless_integers_shape(ShapeContext& c) {
  constexpr Domain wide{"32- or 64-bit integer",
                        [](DType d) { return is_integer(d) && size_of(d) >= 4; }};
  check_generator(c);
  with_rank(c, 4, 0);
  with_rank(c, 5, 0);
  c.output(common_dtype(c, wide, 4), exact_sizes(c, 0));
}

}  // namespace

std::vector<OpDef> random_ops() {
  return {
      {"Multinomial", 2, multinomial_shape, no_gradient, Effect::random},
      {"RandomShuffle", 1, same_as_inputs(domain::all), Gradient::Kind::refused, Effect::random},
      {"RandomStandardNormal", 1, random_shape, no_gradient, Effect::random},
      {"RandomUniform", 1, random_shape, no_gradient, Effect::random},
      {"RandomUniformInt", 3, integers_shape, no_gradient, Effect::random},
      {"StatelessRandomGetKeyCounter", 1, key_counter_shape, no_gradient},
      {"StatelessRandomNormalV2", 4, stateless_shape, no_gradient},
      {"StatelessRandomUniformIntV2", 6, stateless_integers_shape, no_gradient},
      {"StatelessRandomUniformV2", 4, stateless_shape, no_gradient},
      {"StatelessTruncatedNormalV2", 4, stateless_shape, no_gradient},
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
