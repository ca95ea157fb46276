#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows array_rows() {
  const Tensor transposed = reals({1, 4, 2, 5, 3, 6}, {3, 2});
  return {
      {"Const",
       {real(1)},
       [](In x) { return x[0].graph().constant(Tensor::of<int>({7})); },
       ints({7})},
      {"Placeholder", {matrix()}, [](In x) { return x[0]; }, matrix()},
      {"PlaceholderWithDefault",
       {matrix()},
       [](In x) {
         return placeholder_with_default("p", x[0], {any, 3});
       },
       matrix()},
      {"Shape", {matrix()}, raw("Shape"), ints({2, 3})},
      {"Size", {matrix()}, raw("Size"), Tensor::scalar(6)},
      {"Rank", {matrix()}, raw("Rank"), Tensor::scalar(2)},
      {"Reshape",
       {matrix()},
       [](In x) {
         return reshape(x[0], {any, 2});
       },
       matrix().reshaped({3, 2})},
      {"ExpandDims",
       {matrix()},
       [](In x) { return expand_dims(x[0], -2); },
       matrix().reshaped({2, 1, 3})},
      {"Squeeze", {image()}, [](In x) { return squeeze(x[0]); }, image().reshaped({3, 3})},
      {"Squeeze", {image()}, [](In x) { return squeeze(x[0], {-1}); }, image().reshaped({1, 3, 3})},
      {"Fill",
       {ints({1, 2}), real(5)},
       [](In x) { return fill(x[0], x[1]); },
       reals({5, 5}, {1, 2})},
      {"BroadcastTo",
       {reals({1, 2}, {2, 1}), ints({1, 2, 2})},
       [](In x) { return broadcast_to(x[0], x[1]); },
       reals({1, 1, 2, 2}, {1, 2, 2})},
      {"BroadcastGradientArgs",
       {ints({3, 1}), ints({2, 3, 4})},
       raw("BroadcastGradientArgs"),
       ints({0, 2})},
      {"Range", {Tensor::scalar(-1)}, [](In x) { return range(5, x[0], -2); }, ints({5, 3, 1})},
      {"OneHot",
       {ints({2, -1})},
       [](In x) { return one_hot(x[0], 3); },
       reals({0, 0, 1, 0, 0, 0}, {2, 3})},
      {"OneHot",
       {ints({1, 0, 1}), Tensor::scalar(2), real(5), real(3)},
       raw("OneHot", {{"axis", int64_t{0}}}),
       reals({3, 5, 3, 5, 3, 5}, {2, 3})},
      {"Transpose",
       {matrix()},
       [](In x) {
         return transpose(x[0], {1, 0});
       },
       transposed},
      {"Transpose", {random_tensor({2, 3, 4}), ints({1, 2, 0})}, raw("Transpose")},
      {"InvertPermutation", {ints({1, 2, 0})}, raw("InvertPermutation"), ints({2, 0, 1})},
      {"ConcatV2",
       {matrix(), reals({7, 8}, {2, 1})},
       [](In x) { return concat(x, -1); },
       reals({1, 2, 3, 7, 4, 5, 6, 8}, {2, 4})},
      {"ConcatOffset",
       {Tensor::scalar(1), ints({2, 3}), ints({2, 5})},
       raw("ConcatOffset", {}, 1),
       ints({0, 3})},
      {"Pack", {reals({1, 2, 3}), reals({4, 5, 6})}, [](In x) { return stack(x, 1); }, transposed},
      {"Unpack",
       {matrix()},
       raw("Unpack", {{"axis", int64_t{1}}, {"num", int64_t{3}}}, 1),
       reals({2, 5})},
  };
}

Rows rearranging_rows() {
  const Tensor wide = reals({1, 2, 3, 4, 5, 6, 7, 8}, {2, 4});
  return {
      {"ShapeN", {matrix(), image()}, [](In x) { return shapes_of(x)[1]; }, ints({1, 3, 3, 1})},
      {"BroadcastArgs",
       {ints({3, 1}), ints({2, 1, 4})},
       [](In x) { return broadcast_sizes(x[0], x[1]); },
       ints({2, 3, 4})},
      {"Bitcast",
       {ints({0x3f800000})},
       [](In x) { return bitcast(x[0], DType::float32); },
       reals({1})},
      {"Bitcast",
       {ints({-1})},
       [](In x) { return bitcast(x[0], DType::uint16); },
       reals({65535, 65535}, {1, 2})},
      {"LinSpace", {real(2)}, [](In x) { return linspace(1, x[0], 3); }, reals({1, 1.5, 2})},
      {"Concat", {Tensor::scalar(0), reals({1}), reals({2, 3})}, raw("Concat"), reals({1, 2, 3})},
      {"Split", {wide}, [](In x) { return split(x[0], 2, -1)[1]; }, reals({3, 4, 7, 8}, {2, 2})},
      {"Split",
       {Tensor::scalar(0), wide},
       raw("Split", {{"num_split", int64_t{2}}}),
       wide.rows(0, 1)},
      {"SplitV",
       {wide},
       [](In x) {
         return split_into(x[0], {1, any, 0, 1}, 1)[1];
       },
       reals({2, 3, 6, 7}, {2, 2})},
      {"Tile",
       {reals({1, 2, 3, 4}, {2, 2})},
       [](In x) {
         return tile(x[0], {2, 2});
       },
       reals({1, 2, 1, 2, 3, 4, 3, 4, 1, 2, 1, 2, 3, 4, 3, 4}, {4, 4})},
      {"Tile", {random_tensor({2, 1, 3, 1, 2}), ints({2, 3, 1, 1, 2})}, raw("Tile")},
      {"ReverseV2",
       {matrix()},
       [](In x) { return reverse(x[0], {-1}); },
       reals({3, 2, 1, 6, 5, 4}, {2, 3})},
      {"ReverseSequence",
       {wide, ints({3, 0})},
       [](In x) { return reverse_sequence(x[0], x[1]); },
       reals({3, 2, 1, 4, 5, 6, 7, 8}, {2, 4})},
      {"ReverseSequence",
       {matrix(), ints({2, 1, 2})},
       [](In x) { return reverse_sequence(x[0], x[1], 0, 1); },
       reals({4, 2, 6, 1, 5, 3}, {2, 3})},
      {"MatrixBandPart",
       {wide},
       [](In x) { return band_part(x[0], 0, 1); },
       reals({1, 2, 0, 0, 0, 6, 7, 0}, {2, 4})},
  };
}

const TablePart part{array_rows, rearranging_rows};

}  // namespace
}  // namespace actorflow::test
