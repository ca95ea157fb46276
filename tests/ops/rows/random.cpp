#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// The mean and the variance of many draws, to one decimal place.
OpRow moments(const std::string& op, Output (*draw)(const Output&, DType), double mean_value,
              double variance) {
  const auto build = [draw](In x) {
    const Output sample = draw(sizes(x[0].graph(), {50'001}), x[0].dtype());
    return floor(stack({mean(sample), mean(squared_difference(sample, mean(sample)))}) * 10 + 0.5);
  };
  return {op, {real(0)}, build, reals({mean_value * 10, variance * 10})};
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

const TablePart part{random_rows};

}  // namespace
}  // namespace actorflow::test
