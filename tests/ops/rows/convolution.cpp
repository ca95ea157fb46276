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
      {"AvgPoolGrad",
       {ints({1, 3, 3, 1}), quad({4, 8, 12, 16})},
       raw("AvgPoolGrad", pool),
       full({1, 3, 2, 4, 10, 6, 3, 7, 4})},
  };
}

Rows grouped_and_padded_rows() {
  using List = std::vector<int64_t>;
  const Attrs valid{{"strides", List{1, 1, 1, 1}}, {"padding", std::string{"VALID"}}};
  const auto pixel = [](const std::vector<double>& values) {
    return reals(values, {1, 1, 1, std::ssize(values)});
  };
  const auto conv = [](const ConvOptions& options) {
    return [=](In x) { return conv2d(x[0], x[1], options); };
  };
  const auto depthwise = [](const ConvOptions& options) {
    return [=](In x) { return depthwise_conv2d(x[0], x[1], options); };
  };
  const auto transposed = [](In x) { return conv2d_transpose(x[0], x[1], x[2], {.strides = 2}); };
  const Tensor per_channel = matrix().reshaped({1, 1, 2, 3});
  const std::string name = "DepthwiseConv2dNative";
  const ConvOptions nchw{.margins = Margins{1, 0, 0, 2}, .layout = Layout::channels_first};
  return {
      {"Conv2D",
       {pixel({1, 2, 3, 4}), reals({1, 2, 10, 3}, {1, 1, 2, 2})},
       conv({}),
       pixel({21, 18})},
      {"Conv2D",
       {pixel({2}), pixel({3})},
       conv({.margins = Margins{1, 0, 0, 2}}),
       reals({0, 0, 0, 6, 0, 0}, {1, 2, 3, 1})},
      {"Conv2D",
       {matrix().reshaped({1, 2, 1, 3}), reals({1, 0, 2, 1}, {1, 1, 2, 2})},
       conv({.layout = Layout::channels_first}),
       reals({9, 12, 15, 4, 5, 6}, {1, 2, 1, 3})},
      {"Conv2D", {random_tensor({2, 4, 3, 2}), random_tensor({2, 3, 2, 4}, 2)}, conv(nchw)},
      {"Conv2DBackpropInput",
       {pixel({2}), reals({1, 2, 3, 4}, {2, 2, 1, 1}), ints({2, 3})},
       transposed,
       reals({2, 4, 0, 6, 8, 0}, {1, 2, 3, 1})},
      {name, {pixel({1, 2}), per_channel}, depthwise({}), pixel({1, 2, 3, 8, 10, 12})},
      {name, {random_tensor({2, 2, 3, 2}), random_tensor({2, 3, 2, 2}, 2)}, depthwise(nchw)},
      {name + "BackpropInput",
       {ints({1, 1, 1, 2}), per_channel, pixel({1, 1, 1, 0, 0, 2})},
       raw(name + "BackpropInput", valid),
       pixel({6, 12})},
      {name + "BackpropFilter",
       {pixel({1, 2}), ints({1, 1, 2, 3}), pixel({1, 2, 3, 4, 5, 6})},
       raw(name + "BackpropFilter", valid),
       reals({1, 2, 3, 8, 10, 12}, {1, 1, 2, 3})},
  };
}

Rows pool_variant_rows() {
  using List = std::vector<int64_t>;
  const Attrs valid{{"padding", std::string{"VALID"}}};
  const Attrs window{{"padding", std::string{"VALID"}},
                     {"ksize", List{1, 2, 2, 1}},
                     {"strides", List{1, 1, 1, 1}}};
  const Attrs depth{{"padding", std::string{"VALID"}},
                    {"ksize", List{1, 1, 1, 3}},
                    {"strides", List{1, 1, 1, 3}}};
  const Tensor size = ints({1, 2, 2, 1});
  const Tensor strides = ints({1, 1, 1, 1});
  const Tensor dy = reals({1, 2, 3, 4}, {1, 2, 2, 1});
  const Tensor routed = reals({0, 0, 0, 0, 1, 2, 0, 3, 4}, {1, 3, 3, 1});
  const Tensor maxima = reals({5, 6, 8, 9}, {1, 2, 2, 1});
  // The maxima must follow the images, as finite differences move those.
  const auto with_maxima = [](const std::string& op, const Attrs& attrs) {
    return [=](In x) {
      Outputs inputs = x;
      inputs.insert(inputs.begin() + 1, max_pool(x[0], {.strides = 1}));
      return add(op, inputs, attrs).output();
    };
  };
  const auto across_channels = [depth](In x) {
    return add("MaxPool", {stop_gradient(x[0])}, depth).output();
  };
  const PoolOptions nchw{.size{1, 3}, .layout = Layout::channels_first};
  const Tensor planes = matrix().reshaped({1, 2, 1, 3});
  return {
      {"MaxPoolV2", {image(), size, strides}, raw("MaxPoolV2", valid), maxima},
      {"MaxPoolGrad", {image(), dy}, with_maxima("MaxPoolGrad", window), routed},
      {"MaxPoolGradV2", {image(), dy, size, strides}, with_maxima("MaxPoolGradV2", valid), routed},
      {"MaxPoolGradGrad", {image(), routed}, with_maxima("MaxPoolGradGrad", window), dy},
      {"MaxPoolGradGradV2",
       {image(), routed, size, strides},
       with_maxima("MaxPoolGradGradV2", valid),
       dy},
      {"MaxPool",
       {image()},
       [](In x) {
         return max_pool(x[0], {.margins = Margins{1, 0, 0, 1}});
       },
       reals({2, 3, 8, 9}, {1, 2, 2, 1})},
      {"MaxPool",
       {matrix().reshaped({1, 1, 1, 6}).cast(DType::float32)},
       [=](In x) { return cast(across_channels(x), DType::float64); },
       reals({3, 6}, {1, 1, 1, 2})},
      {"MaxPool",
       {planes},
       [=](In x) { return max_pool(x[0], nchw); },
       reals({3, 6}, {1, 2, 1, 1})},
      {"AvgPool",
       {planes},
       [=](In x) { return avg_pool(x[0], nchw); },
       reals({2, 5}, {1, 2, 1, 1})},
  };
}

const TablePart part{convolution_rows, grouped_and_padded_rows, pool_variant_rows};

}  // namespace
}  // namespace actorflow::test
