#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// The mean and the variance of many draws, to one decimal place.
OpRow moments(const std::string& op, const std::function<Output(const Output&, DType)>& draw,
              double mean_value, double variance) {
  const auto build = [draw](In x) {
    const Output sample = draw(sizes(x[0].graph(), {50'001}), x[0].dtype());
    return floor(stack({mean(sample), mean(squared_difference(sample, mean(sample)))}) * 10 + 0.5);
  };
  return {op, {real(0)}, build, reals({mean_value * 10, variance * 10})};
}

/// The first four inputs of a stateless op.
Outputs seeded(const Output& sizes, int32_t seed = 7) {
  Graph graph = sizes.graph();
  const Operation state = add("StatelessRandomGetKeyCounter", {graph.constant(ints({1, seed}))});
  return {sizes, state.output(0), state.output(1), graph.constant(Tensor::scalar(3))};
}

OpRow stateless_moments(const std::string& op, double mean_value, double variance) {
  const auto draw = [op](const Output& sizes, DType dtype) {
    return add(op, seeded(sizes), {{"dtype", dtype}}).output();
  };
  return moments(op, draw, mean_value, variance);
}

Rows stateless_rows() {
  return {
      // TensorFlow's key.
      {"StatelessRandomGetKeyCounter",
       {ints({1, -2})},
       [](In x) {
         const Output key = add("StatelessRandomGetKeyCounter", x).output(0);
         return equal(key, x[0].graph().constant(Tensor::of<uint64_t>({6403228833514061428})));
       },
       bools({true})},
      stateless_moments("StatelessRandomUniformV2", 0.5, 0.1),
      stateless_moments("StatelessRandomNormalV2", 0, 1),
      stateless_moments("StatelessTruncatedNormalV2", 0, 0.8),
      // TensorFlow's numbers.
      {"StatelessRandomUniformV2",
       {ints({5})},
       [](In x) { return raw("StatelessRandomUniformV2")(seeded(x[0], -2)); },
       reals({0.7476804256439209, 0.7566256523132324, 0.8433103561401367, 0.24518632888793945,
              0.7087740898132324})},
      // Only the seed decides the numbers: not the node, nor its attributes.
      {"StatelessRandomUniformV2",
       {ints({9})},
       [](In x) {
         const Output first =
             raw("StatelessRandomUniformV2", {{"dtype", DType::float32}})(seeded(x[0]));
         const auto repeats = [&](int32_t seed) {
           return all_true(equal(first, raw("StatelessRandomUniformV2")(seeded(x[0], seed))));
         };
         return stack({repeats(7), repeats(8)});
       },
       bools({true, false})},
      {"StatelessRandomUniformIntV2",
       {ints({5000}), Tensor::scalar(-1), Tensor::scalar(3)},
       [](In x) {
         Outputs inputs = seeded(x[0]);
         inputs.insert(inputs.end(), {x[1], x[2]});
         return top_k(unique(raw("StatelessRandomUniformIntV2")(inputs)).values, 4).values;
       },
       ints({2, 1, 0, -1})},
  };
}

Rows random_rows() {
  return {
      moments("RandomUniform", random_uniform, 0.5, 0.1),
      moments("RandomStandardNormal", random_normal, 0, 1),
      moments("TruncatedNormal", truncated_normal, 0, 0.8),
      {"RandomUniformInt",
       {ints({5000}), Tensor::scalar(3)},
       [](In x) { return top_k(unique(random_integers(x[0], -1, x[1])).values, 4).values; },
       ints({2, 1, 0, -1})},
      {"RandomShuffle",
       {matrix()},
       [](In x) { return sum(random_shuffle(x[0]), {0}); },
       reals({5, 7, 9})},
      {"Multinomial",
       {reals({0, -200, std::log(4), 1, 1, 1}, {2, 3})},
       [](In x) { return round(mean(cast(multinomial(x[0], 50'000), DType::float64), {1}) * 10); },
       reals({16, 10})},
  };
}

const TablePart part{random_rows, stateless_rows};

}  // namespace
}  // namespace actorflow::test
