#include <cmath>

#include <actorflow/layers.hpp>
#include <actorflow/ops.hpp>

namespace actorflow::nn {
namespace {

struct Fans {
  double in = 1;
  double out = 1;
};

/// The last two axes are inputs and outputs; any before them are a filter's window.
Fans fans_of(const Shape& shape) {
  const auto count = static_cast<double>(std::max<int64_t>(shape.element_count(), 1));
  if (shape.rank() < 2 || shape.element_count() == 0) return {count, count};
  return {count / static_cast<double>(shape[-1]), count / static_cast<double>(shape[-2])};
}

}  // namespace

Initializer constant(double value) {
  return [value](Graph graph, DType dtype, const Shape& shape) {
    return fill(sizes(graph, shape), graph.constant(Tensor::scalar(value).cast(dtype)));
  };
}

Initializer zeros() { return constant(0); }

Initializer uniform(double low, double high) {
  return [=](const Graph& graph, DType dtype, const Shape& shape) {
    return random_uniform(sizes(graph, shape), dtype) * (high - low) + low;
  };
}

Initializer truncated_normal(double stddev) {
  return [stddev](const Graph& graph, DType dtype, const Shape& shape) {
    return actorflow::truncated_normal(sizes(graph, shape), dtype) * stddev;
  };
}

Initializer glorot_uniform() {
  return [](const Graph& graph, DType dtype, const Shape& shape) {
    const Fans fans = fans_of(shape);
    const double limit = std::sqrt(6 / (fans.in + fans.out));
    return uniform(-limit, limit)(graph, dtype, shape);
  };
}

Initializer he_normal() {
  return [](const Graph& graph, DType dtype, const Shape& shape) {
    constexpr double stddev_after_truncation = 0.87962566103423978;
    return truncated_normal(std::sqrt(2 / fans_of(shape).in) / stddev_after_truncation)(
        graph, dtype, shape);
  };
}

}  // namespace actorflow::nn
