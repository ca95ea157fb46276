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
      {"Slice",
       {matrix()},
       [](In x) {
         return slice(x[0], {1, 1}, {1, any});
       },
       reals({5, 6}, {1, 2})},
      {"Pad",
       {reals({1, 2}, {1, 2})},
       [](In x) {
         return pad(x[0], {{1, 0}, {0, 1}});
       },
       reals({0, 0, 0, 1, 2, 0}, {2, 3})},
  };
}

const TablePart part{array_rows};

}  // namespace
}  // namespace actorflow::test
