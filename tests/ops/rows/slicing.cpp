#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows slicing_rows() {
  const Tensor paddings = ints({0, 1, 2, 1}).reshaped({2, 2});
  const Attrs reflect{{"mode", std::string{"REFLECT"}}};
  return {
      {"Slice",
       {matrix()},
       [](In x) {
         return slice(x[0], {1, 1}, {1, any});
       },
       reals({5, 6}, {1, 2})},
      {"Slice", {matrix(), ints({0, 1}), ints({-1, 1})}, raw("Slice"), reals({2, 5}, {2, 1})},
      {"StridedSlice",
       {matrix()},
       [](In x) {
         return strided_slice(x[0], {-1, Interval{.step = -2}});
       },
       reals({6, 4})},
      {"StridedSlice",
       {matrix(), Tensor::scalar(1)},
       [](In x) {
         return strided_slice(x[0], {NewAxis{}, Ellipsis{}, x[1]});
       },
       reals({2, 5}, {1, 2})},
      {"StridedSlice",
       {matrix(), ints({-9, 5}), ints({1, 0}), ints({1, -1})},
       raw("StridedSlice"),
       reals({3, 2}, {1, 2})},
      {"StridedSliceGrad",
       {ints({4}), ints({3}), ints({0}), ints({-2}), reals({7, 8})},
       raw("StridedSliceGrad"),
       reals({0, 8, 0, 7})},
      {"Pad",
       {reals({1, 2}, {1, 2})},
       [](In x) {
         return pad(x[0], {{1, 0}, {0, 1}});
       },
       reals({0, 0, 0, 1, 2, 0}, {2, 3})},
      {"PadV2",
       {reals({1, 2}), real(9)},
       [](In x) {
         return pad(x[0], {{1, 2}}, x[1]);
       },
       reals({9, 1, 2, 9, 9})},
      {"MirrorPad",
       {matrix(), paddings},
       raw("MirrorPad", reflect),
       reals({3, 2, 1, 2, 3, 2, 6, 5, 4, 5, 6, 5, 3, 2, 1, 2, 3, 2}, {3, 6})},
      {"MirrorPad",
       {reals({1, 2})},
       [](In x) {
         return mirror_pad(x[0], {{2, 1}}, Mirror::symmetric);
       },
       reals({2, 1, 1, 2, 2})},
      {"MirrorPadGrad",
       {reals({1, 2, 3, 4, 5, 6}), ints({2, 1}).reshaped({1, 2})},
       raw("MirrorPadGrad", reflect),
       reals({3, 12, 6})},
  };
}

const TablePart part{slicing_rows};

}  // namespace
}  // namespace actorflow::test
