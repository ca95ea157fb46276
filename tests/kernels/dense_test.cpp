// The tuned paths of the dense kernels, against references written from their definitions.
#include <random>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

using Build = std::function<Output(const Output&, const Output&)>;

/// A result and its gradients.
Tensors with_gradients(const Build& build, const Shape& a, const Shape& b, DType dtype,
                       int threads) {
  Graph graph;
  const auto random = [&](const Shape& shape, unsigned seed) {
    return graph.constant(random_tensor(shape, seed).cast(DType::float32).cast(dtype));
  };
  const Output x = random(a, 1);
  const Output w = random(b, 2);
  const Output y = build(x, w);
  Fetches fetches = gradients(y, {x, w}, random(y.shape(), 3));
  fetches.push_back(y);
  return Session{graph, {.runtime = Runtime{threads}}}.run({}, fetches);
}

/// `tuned` in float32 on several threads, against `reference` in float64 on one.
void compare(const Build& tuned, const Build& reference, const Shape& a, const Shape& b) {
  const Tensors got = with_gradients(tuned, a, b, DType::float32, 3);
  const Tensors wanted = with_gradients(reference, a, b, DType::float64, 1);
  for (size_t i = 0; i < got.size(); ++i) {
    INFO("fetch " << i << " for " << a.to_string() << " and " << b.to_string());
    CHECK(distance(got[i], wanted[i]) < 5e-4);
  }
}

Output channels(const Output& x, int64_t first, int64_t count) {
  return slice(x, {0, 0, 0, first}, {any, any, any, count});
}

/// A grouped convolution with margins, from padding and whole convolutions.
Output by_groups(const Output& images, const Output& filter, ConvOptions options) {
  const Margins m = options.margins.value_or(Margins{});
  options.margins.reset();
  const Output padded = pad(images, {{0, 0}, {m.top, m.bottom}, {m.left, m.right}, {0, 0}});
  const int64_t inputs = filter.shape()[2];
  const int64_t groups = images.shape()[3] / inputs;
  const int64_t outputs = filter.shape()[3] / groups;
  Outputs parts;
  for (int64_t g = 0; g < groups; ++g) {
    parts.push_back(conv2d(channels(padded, g * inputs, inputs),
                           channels(filter, g * outputs, outputs), options));
  }
  return parts.size() == 1 ? parts[0] : concat(parts, 3);
}

void check_convolution(const Shape& images, const Shape& filter, const ConvOptions& options,
                       Layout layout) {
  const auto tuned = [&](const Output& x, const Output& w) {
    const bool moved = layout == Layout::channels_first;
    ConvOptions laid_out = options;
    laid_out.layout = layout;
    const Output in = moved ? transpose(x, {0, 3, 1, 2}) : x;
    const Output y =
        filter[2] == 1
            ? depthwise_conv2d(in, reshape(w, {filter[0], filter[1], images[3], any}), laid_out)
            : conv2d(in, w, laid_out);
    return moved ? transpose(y, {0, 2, 3, 1}) : y;
  };
  compare(
      tuned, [&](const Output& x, const Output& w) { return by_groups(x, w, options); }, images,
      filter);
}

TEST_CASE("grouped, depthwise, padded and NCHW convolutions agree with whole, plain ones") {
  for (const int64_t group : {1, 8, 16}) {
    check_convolution({2, 7, 8, 16}, {1, 1, group, 16}, {.strides = 2}, Layout::channels_last);
  }
  std::mt19937 random{2};
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 90; ++trial) {
    const bool depthwise = trial % 3 == 0;
    const int64_t groups = depthwise ? up_to(20) : up_to(3);
    const Shape filter{up_to(4), up_to(4), depthwise ? 1 : up_to(17),
                       groups * up_to(depthwise ? 2 : 17)};
    ConvOptions options{{up_to(3), up_to(3)}, Padding::same, {up_to(2), up_to(2)}};
    if (trial % 2 == 0) {
      options.padding = Padding::valid;
      options.margins = Margins{up_to(3) - 1, up_to(3) - 1, up_to(3) - 1, up_to(3) - 1};
    }
    const int64_t least = options.margins ? 6 : 0;
    INFO("trial " << trial);
    check_convolution({up_to(3), least + up_to(6), least + up_to(6), groups * filter[2]}, filter,
                      options, trial % 5 == 0 ? Layout::channels_first : Layout::channels_last);
  }
}

TEST_CASE("batched products agree with sums of products, however their work is shared") {
  const auto reference = [](const Output& a, const Output& b) {
    return sum(expand_dims(a, -1) * expand_dims(b, -3), {-2});
  };
  const auto direct = [](const Output& a, const Output& b) { return batch_matmul(a, b); };
  const auto spelled = [](const Output& a, const Output& b) {
    return einsum("...ij,...jk->...ik", {a, b});
  };
  const std::vector<std::pair<Shape, Shape>> cases{{{7, 2, 33, 40}, {2, 40, 50}},
                                                   {{2, 90, 80}, {2, 80, 100}},
                                                   {{5, 1, 31, 40}, {40, 9}},
                                                   {{900, 1, 2, 3}, {11, 3, 2}}};
  for (const auto& [a, b] : cases) {
    compare(direct, reference, a, b);
    compare(spelled, reference, a, b);
  }
}

TEST_CASE("fused batch norm agrees with its formula, also about a large mean") {
  const auto fused = [](const Output& x, const Output& scale) {
    return fused_batch_norm(x + 20, scale, square(scale)).images;
  };
  const auto reference = [](const Output& x, const Output& scale) {
    const Output centered = x - mean(x, {0, 1, 2});
    return centered * scale * rsqrt(mean(square(centered), {0, 1, 2}) + 1e-4) + square(scale);
  };
  compare(fused, reference, {5, 31, 29, 19}, {19});
}

}  // namespace
}  // namespace actorflow::test
