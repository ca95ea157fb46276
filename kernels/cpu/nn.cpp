#include <cmath>

#include "kernels/cpu/eigen.hpp"

namespace actorflow::cpu {
namespace {

constexpr int64_t softmax_cost = 12;

template <class T>
T slope_of(const KernelSetup& setup) {
  return static_cast<T>(setup.attrs().get_or("alpha", 0.2));
}

constexpr auto leaky_relu = []<class T>(const KernelSetup& setup) {
  const auto function = [slope = slope_of<T>(setup)](T x) { return x > 0 ? x : x * slope; };
  return unary_kernel(setup, unary_loop<T>(function), 1);
};

constexpr auto leaky_relu_grad = []<class T>(const KernelSetup& setup) {
  const auto function = [slope = slope_of<T>(setup)](T dy, T x) { return x > 0 ? dy : dy * slope; };
  return binary_kernel(setup, binary_loop<T>(function), 1);
};

/// One row of logits, less its largest so that nothing overflows.
template <class T>
struct SoftmaxRow {
  /// Writes the probabilities to `out`.
  SoftmaxRow(const T* logits, T* out, int64_t width) : largest{view(logits, width).maxCoeff()} {
    auto y = view(out, width);
    y = view(logits, width) - largest;
    exponentiate(y);
    total = y.sum();
    y /= total;
  }
  T log_probability(T logit) const { return logit - largest - std::log(total); }

  T largest;
  T total;
};

/// Calls `body(row, offset)` for each row along the last axis of the first input.
template <class Body>
void for_each_row(KernelContext& c, const Body& body) {
  const int64_t width = c.input(0).shape()[-1];
  const int64_t rows = c.input(0).size() / std::max<int64_t>(width, 1);
  c.parallel_for(rows, softmax_cost * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) body(row, row * width);
  });
}

constexpr auto softmax = []<class T>(const KernelSetup& setup) {
  return [width = setup.shape(0)[-1]](KernelContext& c) {
    const T* logits = c.in<T>(0);
    T* out = c.out<T>(0, {0});
    for_each_row(c, [&](int64_t, int64_t at) { SoftmaxRow<T>{logits + at, out + at, width}; });
  };
};

constexpr auto log_softmax = []<class T>(const KernelSetup& setup) {
  return [width = setup.shape(0)[-1]](KernelContext& c) {
    const T* logits = c.in<T>(0);
    T* out = c.out<T>();
    for_each_row(c, [&](int64_t, int64_t at) {
      const SoftmaxRow<T> row{logits + at, out + at, width};
      view(out + at, width) = view(logits + at, width) - row.largest - std::log(row.total);
    });
  };
};

constexpr auto cross_entropy = []<class T>(const KernelSetup& setup) {
  return [rows = setup.shape(0)[0], width = setup.shape(0)[1]](KernelContext& c) {
    const T* logits = c.in<T>(0);
    const T* labels = c.in<T>(1);
    T* losses = c.out<T>(0);
    T* derivative = c.out<T>(1);
    std::fill_n(losses, rows, T{0});
    for_each_row(c, [&](int64_t index, int64_t at) {
      const SoftmaxRow<T> row{logits + at, derivative + at, width};
      const T log_total = std::log(row.total);
      for (int64_t i = at; i < at + width; ++i) {
        // A class that is masked with a logit of -infinity must not make the loss NaN.
        if (labels[i] != 0) losses[index] += labels[i] * (log_total - (logits[i] - row.largest));
        derivative[i] -= labels[i];
      }
    });
  };
};

constexpr auto sparse_cross_entropy = []<class T>(const KernelSetup& setup) {
  return [width = setup.shape(0)[1]](KernelContext& c) {
    const Tensor wide_labels = c.input(1).cast(DType::int64);
    const auto labels = wide_labels.values<int64_t>();
    for (size_t row = 0; row < labels.size(); ++row) {
      require(labels[row] >= 0 && labels[row] < width,
              "the label {} in row {} is not one of the {} classes", labels[row], row, width);
    }
    const T* logits = c.in<T>(0);
    T* losses = c.out<T>(0);
    T* derivative = c.out<T>(1);
    for_each_row(c, [&](int64_t index, int64_t at) {
      const SoftmaxRow<T> row{logits + at, derivative + at, width};
      losses[index] = -row.log_probability(logits[at + labels[index]]);
      derivative[at + labels[index]] -= 1;
    });
  };
};

}  // namespace

std::vector<KernelDef> nn_kernels() {
  return {
      {"Elu", vectorized([](auto y, auto x) { y = (x < 0).select(x.expm1(), x); }, 16)},
      {"EluGrad", binary(float_types, [](auto dy, auto y) { return y < 0 ? dy * (y + 1) : dy; })},
      {"LeakyRelu", typed(float_types, leaky_relu)},
      {"LeakyReluGrad", typed(float_types, leaky_relu_grad)},
      {"LogSoftmax", typed(float_types, log_softmax)},
      {"Relu", unary(real_types, []<class T>(T x) { return std::max(x, T{0}); })},
      {"Relu6", unary(real_types, []<class T>(T x) { return std::min(std::max(x, T{0}), T{6}); })},
      {"Relu6Grad", binary(float_types, [](auto dy, auto y) { return y > 0 && y < 6 ? dy : 0; })},
      {"ReluGrad", binary(float_types, [](auto dy, auto y) { return y > 0 ? dy : 0; })},
      {"Softmax", typed(float_types, softmax)},
      {"SoftmaxCrossEntropyWithLogits", typed(float_types, cross_entropy)},
      {"Softplus", vectorized([](auto y, auto x) { y = x.max(0) + (-x.abs()).exp().log1p(); }, 16)},
      {"SparseSoftmaxCrossEntropyWithLogits", typed(float_types, sparse_cross_entropy)},
  };
}

}  // namespace actorflow::cpu
