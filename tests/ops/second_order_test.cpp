#include <set>

#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// The distance between a Hessian's product with a direction and central differences of the
/// gradient along it. Every floating-point input moves, and no shape is known beforehand.
double curvature_error(const OpRow& row) {
  Graph graph;
  const Output along = graph.placeholder<double>("along", {});
  Feeds feeds{{along, real(0)}};
  Outputs inputs;
  for (const Tensor& value : row.inputs) {
    Output input = graph.placeholder("x", value.dtype());
    feeds.push_back({input, value});
    if (value.dtype() == DType::float64) {
      input = input + along * graph.constant(random_tensor(value.shape(), feeds.size()));
    }
    inputs.push_back(input);
  }
  const Output slope = gradients(sum(sin(row.build(inputs))), {along})[0];
  const Output curvature = gradients(slope, {along})[0];
  Session session{graph};
  const auto at = [&](const Output& y, double shift) {
    feeds[0].value = real(shift);
    return session.run(feeds, {y})[0].item<double>();
  };
  constexpr double shift = 1e-6;
  return distance(real(at(curvature, 0)),
                  real((at(slope, shift) - at(slope, -shift)) / (2 * shift)));
}

TEST_CASE("the gradients of the array, segment and element-wise ops can be differentiated") {
  const std::set<std::string> ops{"Atan2",
                                  "ClipByValue",
                                  "ConcatV2",
                                  "Cumprod",
                                  "Cumsum",
                                  "DynamicPartition",
                                  "DynamicStitch",
                                  "Erf",
                                  "Erfc",
                                  "GatherNd",
                                  "GatherV2",
                                  "MatrixBandPart",
                                  "Max",
                                  "Mean",
                                  "MirrorPad",
                                  "PadV2",
                                  "Pow",
                                  "Prod",
                                  "Reciprocal",
                                  "ReverseSequence",
                                  "Rsqrt",
                                  "ScatterNd",
                                  "SegmentMax",
                                  "SegmentMean",
                                  "Select",
                                  "Slice",
                                  "SparseSegmentSqrtN",
                                  "SparseToDense",
                                  "SplitV",
                                  "Sqrt",
                                  "StridedSlice",
                                  "TensorScatterUpdate",
                                  "Tile",
                                  "TopKV2",
                                  "UnsortedSegmentSum",
                                  "Xlogy"};
  std::set<std::string> seen;
  for (const OpRow& row : op_table()) {
    if (!ops.contains(row.op)) continue;
    // A running product's gradient divides by the elements, so it is not smooth at zero.
    const auto values = as_doubles(row.inputs[0]);
    if (row.op == "Prod" && std::ranges::count(values, 0.0) > 0) continue;
    INFO(row.op);
    CHECK(curvature_error(row) < 1e-4);
    seen.insert(row.op);
  }
  CHECK(seen == ops);
}

}  // namespace
}  // namespace actorflow::test
