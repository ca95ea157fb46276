// The tuned float32 convolutions, beside the float64 one that follows the definition.
#include "kernels/cpu/convolution.hpp"

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

struct Layer {
  Shape images;
  Shape filter;
  ConvOptions options;
};

/// The result after a bias, and the gradients of the images and of the filter.
Tensors results_of(const Layer& layer, DType dtype, const SessionOptions& options = {}) {
  Graph graph;
  const Output images = graph.placeholder("images", dtype, layer.images);
  const Output filter = graph.placeholder("filter", dtype, layer.filter);
  const auto values = [&](const Shape& shape, unsigned seed) {
    return random_tensor(shape, seed).cast(DType::float32).cast(dtype);
  };
  const Output result =
      conv2d(images, filter, layer.options) + graph.constant(values({layer.filter[3]}, 3));
  const Outputs found =
      gradients(sum(result * graph.constant(values(result.shape(), 4))), {images, filter});
  return Session{graph, options}.run(
      {{images, values(layer.images, 1)}, {filter, values(layer.filter, 2)}},
      Fetches{result, found[0] * 2, found[1]});
}

void check_layer(const Layer& layer) {
  INFO(layer.images.to_string() << " by " << layer.filter.to_string());
  const Tensors exact = results_of(layer, DType::float64);
  const Tensors found = results_of(layer, DType::float32, {.runtime = Runtime{3}});
  for (size_t i = 0; i < exact.size(); ++i) CHECK(distance(found[i], exact[i]) < 2e-4);
  CHECK(results_of(layer, DType::float32, {.runtime = Runtime{3}, .batch_ops = false}) == found);
}

cpu::Convolution forward_of(const Layer& layer) {
  Graph graph;
  const Output result = conv2d(graph.placeholder<float>("images", layer.images),
                               graph.placeholder<float>("filter", layer.filter), layer.options);
  return {Window::of_convolution(result.operation().def(), layer.images, layer.filter),
          cpu::Convolution::result};
}

TEST_CASE("Winograd's convolution and its gradients agree with the definition") {
  for (const Layer& layer :
       std::vector<Layer>{{{13, 8, 12, 16}, {3, 3, 16, 16}, {.padding = Padding::same}},
                          {{5, 13, 17, 32}, {3, 3, 32, 48}, {}},
                          {{3, 14, 11, 16}, {5, 5, 16, 80}, {.padding = Padding::same}},
                          {{2, 15, 16, 48}, {5, 5, 48, 16}, {}},
                          {{4, 14, 13, 80}, {3, 3, 80, 64}, {.margins = Margins{2, 0, 1, 2}}}}) {
    REQUIRE(cpu::suits_winograd(forward_of(layer).window));
    check_layer(layer);
  }
}

TEST_CASE("Winograd's filter gradient, summed in groups of tiles, does not depend on the threads") {
  for (const Layer& layer :
       std::vector<Layer>{{{23, 15, 18, 16}, {3, 3, 16, 16}, {.padding = Padding::same}},
                          {{11, 21, 20, 16}, {5, 5, 16, 32}, {}}}) {
    REQUIRE(cpu::suits_winograd(forward_of(layer).window));
    const Tensor found = results_of(layer, DType::float32, {.runtime = Runtime{1}})[2];
    CHECK(distance(found, results_of(layer, DType::float64)[2]) < 1e-3);
    for (const int threads : {2, 3, 9})
      CHECK(results_of(layer, DType::float32, {.runtime = Runtime{threads}})[2] == found);
  }
}

TEST_CASE("without Winograd's method, an infinity reaches only the windows over it") {
  Tensor images = random_tensor({4, 16, 16, 16}).cast(DType::float32);
  images.mutable_values<float>()[(5 * 16 + 5) * 16] = INFINITY;
  Graph graph;
  const Output x = graph.placeholder<float>("x", images.shape());
  const Output y =
      conv2d(x, graph.constant(random_tensor({3, 3, 16, 16}, 2, 1, 2).cast(DType::float32)));
  const auto spoiled = [&] {
    return std::ranges::count_if(as_doubles(evaluate(y, {{x, images}})),
                                 [](double value) { return !std::isfinite(value); });
  };
  CHECK(spoiled() >= 9 * 16);
  setenv("ACTORFLOW_WINOGRAD", "0", 1);
  CHECK_FALSE(cpu::suits_winograd(forward_of({images.shape(), {3, 3, 16, 16}, {}}).window));
  CHECK(spoiled() == 9 * 16);
  unsetenv("ACTORFLOW_WINOGRAD");
}

TEST_CASE("a convolution by patches and its gradients agree with the definition") {
  for (const Layer& layer :
       std::vector<Layer>{{{9, 12, 11, 1}, {5, 5, 1, 32}, {.padding = Padding::same}},
                          {{1, 1, 1, 3}, {3, 3, 3, 16}, {.padding = Padding::same}},
                          {{7, 16, 15, 3}, {7, 4, 3, 16}, {.strides = 2, .padding = Padding::same}},
                          {{6, 9, 10, 16}, {1, 1, 16, 80}, {.strides = 2}},
                          {{3, 11, 9, 11},
                           {3, 3, 11, 48},
                           {.dilations = {2, 1}, .margins = Margins{3, 1, 2, 0}}}}) {
    REQUIRE_FALSE(cpu::suits_winograd(forward_of(layer).window));
    REQUIRE(cpu::suits_patches(forward_of(layer)));
    check_layer(layer);
  }
}

TEST_CASE("a 1 by 1 convolution and its gradients agree with the definition, at any stride") {
  for (const Size2d strides : {Size2d{1}, Size2d{2}, Size2d{3, 1}, Size2d{1, 20}}) {
    check_layer({{4, 8, 8, 4}, {1, 1, 4, 6}, {.strides = strides}});
    check_layer({{5, 9, 7, 70}, {1, 1, 70, 64}, {.strides = strides, .padding = Padding::same}});
    check_layer({{4, 8, 8, 8}, {1, 1, 4, 6}, {.strides = strides}});
  }
}

}  // namespace
}  // namespace actorflow::test
