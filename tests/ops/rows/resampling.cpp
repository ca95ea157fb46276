#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Tensor line(const std::vector<double>& values) {
  return reals(values, {1, 1, std::ssize(values), 1});
}

/// Bilinear resizing is in float32, which is too coarse for finite differences. So these rows have
/// no float64 input, and another test checks the gradient.
Rows bilinear_rows() {
  const auto row = [](const Tensor& images, Alignment alignment, const Tensor& expected) {
    const auto build = [=](In x) {
      return cast(resize_bilinear(x[0], x[1], alignment), DType::float64);
    };
    const Tensor size = Tensor::of<int64_t>({expected.shape()[1], expected.shape()[2]});
    return OpRow{"ResizeBilinear", {images.cast(DType::uint8), size}, build, expected};
  };
  const auto gradient = [](In x) {
    return cast(add("ResizeBilinearGrad", x).output(), DType::float64);
  };
  return {
      row(line({0, 4}), Alignment::edges, line({0, 1, 3, 4})),
      row(line({0, 4}), Alignment::origin, line({0, 2, 4, 4})),
      row(reals({1, 3, 7, 9}, {1, 2, 2, 1}), Alignment::corners, image()),
      {"ResizeBilinearGrad",
       {line({1, 2, 3, 4}).cast(DType::float32), line({0, 0}).cast(DType::float32)},
       gradient,
       line({2, 8})},
  };
}

Rows nearest_rows() {
  const auto row = [](Alignment alignment, const std::vector<double>& expected) {
    return OpRow{"ResizeNearestNeighbor",
                 {line({1, 2, 3, 4, 5}), ints({1, 3})},
                 [=](In x) { return resize_nearest(x[0], x[1], alignment); },
                 line(expected)};
  };
  return {
      row(Alignment::edges, {1, 3, 5}),
      row(Alignment::corners, {1, 3, 5}),
      row(Alignment::origin, {1, 2, 4}),
      {"ResizeNearestNeighborGrad",
       {image(), ints({2, 2})},
       raw("ResizeNearestNeighborGrad"),
       reals({12, 9, 15, 9}, {1, 2, 2, 1})},
  };
}

Rows block_rows() {
  const std::vector<std::pair<int64_t, int64_t>> margins{{1, 0}, {0, 1}};
  const std::vector<int64_t> block{2, 2};
  const Tensor batched = reals({0, 0, 4, 6, 0, 0, 5, 0, 1, 3, 7, 9, 2, 0, 8, 0}, {4, 2, 2, 1});
  const Tensor eight = reals({1, 2, 3, 4, 5, 6, 7, 8});
  const Tensor deep = reals({1, 2, 5, 6, 3, 4, 7, 8}, {1, 1, 2, 4});
  const Tensor planes = reals({1, 5, 2, 6, 3, 7, 4, 8}, {1, 8, 1, 1});
  return {
      {"SpaceToBatchND",
       {image()},
       [=](In x) { return space_to_batch(x[0], block, margins); },
       batched},
      {"BatchToSpaceND",
       {batched},
       [=](In x) { return batch_to_space(x[0], block, margins); },
       image()},
      {"SpaceToDepth",
       {eight.reshaped({1, 2, 4, 1})},
       [](In x) { return space_to_depth(x[0], 2); },
       deep},
      {"DepthToSpace",
       {deep},
       [](In x) { return depth_to_space(x[0], 2); },
       eight.reshaped({1, 2, 4, 1})},
      {"SpaceToDepth",
       {eight.reshaped({1, 2, 2, 2})},
       [](In x) { return space_to_depth(x[0], 2, Layout::channels_first); },
       planes},
  };
}

const TablePart part{bilinear_rows, nearest_rows, block_rows};

}  // namespace
}  // namespace actorflow::test
