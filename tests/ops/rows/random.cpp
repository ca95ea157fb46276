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
  };
}

const TablePart part{random_rows};

}  // namespace
}  // namespace actorflow::test
