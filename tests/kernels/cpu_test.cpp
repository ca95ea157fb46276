#include <random>

#include "kernels/buffer_pool.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

using Build = std::function<Output(const Output&, const Output&)>;

/// A result and its gradients.
Tensors with_gradients(const Build& build, const Tensor& a, const Tensor& b, DType dtype,
                       int threads) {
  Graph graph;
  const Output x = graph.constant(a.cast(DType::float32).cast(dtype));
  const Output w = graph.constant(b.cast(DType::float32).cast(dtype));
  const Output y = build(x, w);
  Fetches fetches = gradients(y, {x, w}, graph.constant(random_tensor(y.shape(), 3).cast(dtype)));
  fetches.push_back(y);
  return Session{graph, {.runtime = Runtime{threads}}}.run({}, fetches);
}

/// The tuned path, float32 on several threads, against float64 on one.
void check_against_plain(const Build& build, const Shape& a, const Shape& b) {
  const Tensors tuned =
      with_gradients(build, random_tensor(a, 1), random_tensor(b, 2), DType::float32, 3);
  const Tensors plain =
      with_gradients(build, random_tensor(a, 1), random_tensor(b, 2), DType::float64, 1);
  for (size_t i = 0; i < tuned.size(); ++i) {
    INFO("fetch " << i << " for " << a.to_string() << " and " << b.to_string());
    CHECK(distance(tuned[i], plain[i]) < 5e-4);
  }
}

TEST_CASE("oneDNN convolutions and their gradients agree with the plain definition") {
  const auto check = [](const Shape& images, const Shape& filter, const ConvOptions& options) {
    check_against_plain([&](const Output& x, const Output& w) { return conv2d(x, w, options); },
                        images, filter);
  };
  for (const Padding padding : {Padding::valid, Padding::same}) {
    for (const int64_t size : {7, 8}) check({2, size, size, 16}, {1, 1, 16, 32}, {2, padding});
  }
  check({4, 28, 28, 1}, {5, 5, 1, 32}, {1, Padding::same});
  check({2, 14, 14, 32}, {5, 5, 32, 64}, {1, Padding::same});

  std::mt19937 random{1};
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 60; ++trial) {
    const Shape filter{up_to(4), up_to(4), up_to(20), up_to(20)};
    const ConvOptions options{{up_to(3), up_to(3)},
                              trial % 2 == 0 ? Padding::same : Padding::valid,
                              {up_to(2), up_to(2)}};
    const int64_t least = options.padding == Padding::valid ? 6 : 0;
    INFO("trial " << trial);
    check({up_to(3), least + up_to(8), least + up_to(8), filter[2]}, filter, options);
  }
}

TEST_CASE("kernels give the same results when their work is split over threads") {
  check_against_plain([](const Output& a, const Output& b) { return matmul(a, b); }, {130, 70},
                      {70, 301});
  check_against_plain([](const Output& a, const Output& b) { return tanh(a * b); }, {301, 1, 7},
                      {53, 7});
  check_against_plain(
      [](const Output& a, const Output& b) {
        return mean(bias_add(a, b), {0, 1});
      },
      {700, 41, 5}, {5});
  check_against_plain([](const Output& a, const Output& b) { return softmax(a + b); }, {900, 33},
                      {33});
  check_against_plain(
      [](const Output& a, const Output& b) {
        return transpose(concat({a, b}, 1), {2, 0, 1});
      },
      {50, 31, 47}, {50, 9, 47});
  check_against_plain([](const Output& a, const Output& b) { return max_pool(a) + avg_pool(b); },
                      {5, 8, 8, 300}, {5, 8, 8, 300});
}

TEST_CASE("random numbers do not depend on the thread budget") {
  Graph graph;
  const Output noise = truncated_normal(sizes(graph, {100'003}));
  const auto draw = [&](int threads) {
    return Session{graph, {.runtime = Runtime{threads}}}.run({}, {noise})[0];
  };
  CHECK(draw(1) == draw(3));
}

TEST_CASE("a long float32 sum stays accurate") {
  Graph graph;
  CHECK(evaluate(sum(fill(sizes(graph, {20'000'000}), graph.constant(0.1F)))).item<float>() ==
        Approx(2e6).epsilon(1e-5));
}

TEST_CASE("integers wrap, round down, and never trap") {
  Graph graph;
  const auto ints = [&](const std::vector<int32_t>& values) {
    return graph.constant(Tensor::of(values));
  };
  const Output a = ints({7, -7, 7, INT32_MIN});
  const Output b = ints({2, 2, -2, -1});
  CHECK(evaluate(floor_div(a, b)) == Tensor::of<int32_t>({3, -4, -4, INT32_MIN}));
  CHECK(evaluate(floor_mod(a, b)) == Tensor::of<int32_t>({1, 1, -1, 0}));
  CHECK(evaluate(a * b) == Tensor::of<int32_t>({14, -14, -14, INT32_MIN}));
  CHECK(evaluate(pow(ints({-2, 3}), 3)) == Tensor::of<int32_t>({-8, 27}));
  CHECK(evaluate(mean(graph.constant(Tensor::of<uint8_t>({200, 250})))) ==
        Tensor::scalar<uint8_t>(225));
  CHECK_THROWS_WITH(evaluate(floor_div(fill(sizes(graph, {100'000}), graph.constant(1)), 0)),
                    Contains("FloorDiv") && Contains("by zero"));
  CHECK_THROWS_WITH(evaluate(pow(a, b)), Contains("negative power"));
}

TEST_CASE("NaN and the infinities pass through as they should") {
  Graph graph;
  std::vector<float> values(37, NAN);
  values[0] = values[36] = -INFINITY;
  values[1] = values[35] = INFINITY;
  const Output x = graph.constant(Tensor::of(values));
  const auto check = [&](const Output& y, float low, float high) {
    std::vector<float> expected(37, NAN);
    expected[0] = expected[36] = low;
    expected[1] = expected[35] = high;
    INFO(y.name());
    CHECK(distance(evaluate(y), Tensor::of(expected)) < 1e-6);
  };
  check(exp(x), 0, INFINITY);
  check(relu(x), 0, INFINITY);
  check(sigmoid(x), 0, 1);
  check(tanh(x), -1, 1);
  check(softplus(x), 0, INFINITY);
  check(maximum(1, x), 1, INFINITY);
  CHECK(std::isnan(evaluate(max(x)).item<float>()));
}

TEST_CASE("strings and complex numbers move and compare") {
  Graph graph;
  const Output words =
      graph.constant(Tensor::of<std::string>({"a", "a long word, kept on the heap"}));
  CHECK(evaluate(pad(concat({words, words}, 0), {{1, 0}})).to_vector<std::string>().back().size() ==
        29);
  CHECK(evaluate(equal(words, graph.constant<std::string>("a"))) ==
        Tensor::of<bool>({true, false}));
  const Output i = graph.constant(Tensor::of<std::complex<double>>({{0, 1}}, {1, 1}));
  CHECK(evaluate(matmul(i, i) / i).item<std::complex<double>>() == std::complex<double>{0, 1});
}

TEST_CASE("a buffer pool reuses memory, stays bounded, and outlives its owner") {
  auto pool = BufferPool::create();
  const auto allocate = [&](int64_t bytes) {
    return Tensor::uninitialized(DType::uint8, {bytes}, pool.get());
  };
  const void* first = allocate(1000).data();
  CHECK(allocate(990).data() == first);
  CHECK(pool->system_allocations() == 1);
  for (int64_t bytes = 0; bytes < 8'000'000; bytes += bytes / 16 + 1) {
    Tensor tensor = allocate(bytes);
    if (bytes > 0) tensor.mutable_values<uint8_t>().back() = 1;
    REQUIRE(pool->cached_bytes() < 48'000'000);
  }
  Tensor survivor = allocate(1);
  pool.reset();
  survivor.mutable_values<uint8_t>()[0] = 7;
  CHECK(survivor.item<uint8_t>() == 7);
}

}  // namespace
}  // namespace actorflow::test
