#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows convolution_rows() {
  using List = std::vector<int64_t>;
  const Attrs valid{{"strides", List{1, 1, 1, 1}}, {"padding", std::string{"VALID"}}};
  Attrs pool = valid;
  pool.set("ksize", List{1, 2, 2, 1});
  const Tensor filter = reals({1, 0, 0, -2}, {2, 2, 1, 1});
  const auto quad = [](const std::vector<double>& values) { return reals(values, {1, 2, 2, 1}); };
  const auto full = [](const std::vector<double>& values) { return reals(values, {1, 3, 3, 1}); };
  const auto conv = [](const ConvOptions& options) {
    return [=](In x) { return conv2d(x[0], x[1], options); };
  };
  const Tensor images = random_tensor({2, 5, 6, 2});
  const Tensor dy = quad({1, 2, 3, 4});
  return {
      {"Conv2D", {image(), filter}, conv({}), quad({-9, -10, -12, -13})},
      {"Conv2D", {image(), filter}, conv({2, Padding::same}), quad({-9, 3, 7, 9})},
      {"Conv2D", {image(), filter}, conv({.dilations = 2}), reals({-17}, {1, 1, 1, 1})},
      {"Conv2D",
       {reals({1, 2}, {1, 1, 1, 2}), matrix().reshaped({1, 1, 2, 3})},
       conv({}),
       reals({9, 12, 15}, {1, 1, 1, 3})},
      {"Conv2D", {images, random_tensor({3, 2, 2, 3}, 2)}, conv({{2, 1}, Padding::same, {1, 2}})},
      {"Conv2DBackpropInput",
       {ints({1, 3, 3, 1}), filter, dy},
       raw("Conv2DBackpropInput", valid),
       full({1, 2, 0, 3, 2, -4, 0, -6, -8})},
      {"Conv2DBackpropFilter",
       {image(), ints({2, 2, 1, 1}), dy},
       raw("Conv2DBackpropFilter", valid),
       reals({37, 47, 67, 77}, {2, 2, 1, 1})},
      {"MaxPool",
       {image()},
       [](In x) { return max_pool(x[0], {.padding = Padding::same}); },
       quad({5, 6, 8, 9})},
      {"MaxPool",
       {images},
       [](In x) {
         return max_pool(x[0], {3, Size2d{1, 2}, Padding::same});
       }},
      {"AvgPool",
       {image()},
       [](In x) { return avg_pool(x[0], {.padding = Padding::same}); },
       quad({3, 4.5, 7.5, 9})},
      {"AvgPool",
       {images},
       [](In x) {
         return avg_pool(x[0], {3, Size2d{2, 1}, Padding::same});
       }},
      {"MaxPoolGrad",
       {full({1, 1, 1, 1, 1, 1, 1, 1, 1}), quad({1, 1, 1, 1}), dy},
       raw("MaxPoolGrad", pool),
       full({1, 2, 0, 3, 4, 0, 0, 0, 0})},
      {"AvgPoolGrad",
       {ints({1, 3, 3, 1}), quad({4, 8, 12, 16})},
       raw("AvgPoolGrad", pool),
       full({1, 3, 2, 4, 10, 6, 3, 7, 4})},
  };
}

const TablePart part{convolution_rows};

}  // namespace
}  // namespace actorflow::test
