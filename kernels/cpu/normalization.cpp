// Batch normalisation and local response normalisation, on rows that hold one pixel's channels.
#include <cmath>

#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/nested.hpp"

namespace actorflow::cpu {
namespace {

struct PixelRows {
  PixelRows(const Shape& images, int64_t channels)
      : channels{channels}, count{images.element_count() / std::max<int64_t>(channels, 1)} {}

  /// Calls `body(offset)` for each row. `cost` is that of one element.
  template <class Body>
  void for_each(KernelContext& c, int64_t cost, const Body& body) const {
    const auto visit = [body, width = channels](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) body(row * width);
    };
    c.parallel_for(count, cost * channels, with_widest_vectors(visit));
  }

  /// Sets `width` totals from `add(offset, sums)`, which adds one row's terms to as many sums. Rows
  /// are summed in blocks of fixed size, and the blocks in double precision.
  template <class T, class Add>
  void sum(KernelContext& c, int64_t width, T* totals, const Add& add) const {
    constexpr int64_t block = 128;
    const int64_t blocks = (count + block - 1) / block;
    Tensor partials = c.temporary(dtype_of<T>, {blocks, width});
    T* sums = partials.mutable_values<T>().data();
    const auto add_blocks = [=, *this](int64_t begin, int64_t end) {
      std::fill(sums + begin * width, sums + end * width, T{0});
      for (int64_t row = begin * block; row < std::min(end * block, count); ++row) {
        add(row * channels, sums + row / block * width);
      }
    };
    c.parallel_for(blocks, block * width, with_widest_vectors<T>(add_blocks));
    for (int64_t i = 0; i < width; ++i) {
      double total = 0;
      for (int64_t part = 0; part < blocks; ++part) total += sums[part * width + i];
      totals[i] = static_cast<T>(total);
    }
  }

  int64_t channels;
  int64_t count;
};

/// Working space of so many vectors.
template <class T>
class Vectors {
 public:
  Vectors(KernelContext& c, int64_t count, int64_t length)
      : storage_{c.temporary(dtype_of<T>, {count, length})},
        data_{storage_.mutable_values<T>().data()},
        length_{length} {}

  T* operator[](int64_t index) const { return data_ + index * length_; }

 private:
  Tensor storage_;
  T* data_;
  int64_t length_;
};

template <class T>
class BatchNorm {
 public:
  explicit BatchNorm(const KernelSetup& setup)
      : rows_{setup.shape(0), setup.outputs()[1].shape[0]},
        epsilon_{static_cast<T>(setup.attrs().get_or("epsilon", 1e-4))},
        batch_share_{static_cast<T>(setup.attrs().get_or("exponential_avg_factor", 1.0))},
        training_{setup.attrs().get_or("is_training", true)},
        has_workspace_{setup.outputs().size() > 5} {}

  void forward(KernelContext& c) const {
    const int64_t n = rows_.channels;
    T* mean = c.out<T>(3);
    T* variance = c.out<T>(4);
    if (training_) {
      measure(c, mean, variance);
      const auto count = static_cast<T>(rows_.count);
      report(c, 1, mean, 1);
      report(c, 2, variance, count / std::max<T>(count - 1, 1));
    } else {
      for (const size_t port : {1, 2}) c.set_output(port, c.input(port + 2));
      std::copy_n(c.in<T>(3), n, mean);
      std::copy_n(c.in<T>(4), n, variance);
    }
    if (has_workspace_) *c.out<T>(5) = 0;

    const Vectors<T> work{c, 1, n};
    const T* scale = c.in<T>(1);
    for (int64_t i = 0; i < n; ++i) work[0][i] = scale[i] / std::sqrt(variance[i] + epsilon_);
    const T* x = c.in<T>(0);
    const T* offset = c.in<T>(2);
    T* y = c.out<T>(0, {0});
    rows_.for_each(c, 1, [=, gain = work[0]](int64_t at) {
      for (int64_t i = 0; i < n; ++i) y[at + i] = (x[at + i] - mean[i]) * gain[i] + offset[i];
    });
  }

  void backward(KernelContext& c) const {
    const int64_t n = rows_.channels;
    const T* dy = c.in<T>(0);
    const T* x = c.in<T>(1);
    const T* mean = c.in<T>(3);
    const Vectors<T> work{c, 3, n};
    rows_.sum(c, 2 * n, work[0], [=](int64_t at, T* __restrict sums) {
      for (int64_t i = 0; i < n; ++i) {
        sums[i] += dy[at + i];
        sums[n + i] += dy[at + i] * (x[at + i] - mean[i]);
      }
    });

    const T* scale = c.in<T>(2);
    const T* variance = c.in<T>(4);
    T* dscale = c.out<T>(1);
    T* doffset = c.out<T>(2);
    for (const size_t port : {3, 4}) c.allocate(port);
    T* shift = work[0];
    T* slope = work[1];
    T* gain = work[2];
    for (int64_t i = 0; i < n; ++i) {
      const T r = 1 / std::sqrt(variance[i] + epsilon_);
      doffset[i] = shift[i];
      dscale[i] = slope[i] * r;
      shift[i] /= static_cast<T>(rows_.count);
      slope[i] *= r * r / static_cast<T>(rows_.count);
      gain[i] = scale[i] * r;
    }

    T* dx = c.out<T>(0, {0});
    rows_.for_each(c, 2, [=, training = training_](int64_t at) {
      for (int64_t i = 0; i < n; ++i) {
        const T through_moments = training ? shift[i] + (x[at + i] - mean[i]) * slope[i] : 0;
        dx[at + i] = (dy[at + i] - through_moments) * gain[i];
      }
    });
  }

 private:
  /// In two passes, so that a large mean costs the variance no digits.
  void measure(KernelContext& c, T* mean, T* variance) const {
    const int64_t n = rows_.channels;
    const T* x = c.in<T>(0);
    rows_.sum(c, n, mean, [=](int64_t at, T* __restrict sums) {
      for (int64_t i = 0; i < n; ++i) sums[i] += x[at + i];
    });
    for (int64_t i = 0; i < n; ++i) mean[i] /= static_cast<T>(rows_.count);
    rows_.sum(c, n, variance, [=](int64_t at, T* __restrict sums) {
      for (int64_t i = 0; i < n; ++i) sums[i] += (x[at + i] - mean[i]) * (x[at + i] - mean[i]);
    });
    for (int64_t i = 0; i < n; ++i) variance[i] /= static_cast<T>(rows_.count);
  }

  /// Blends a statistic of the batch into the running one.
  void report(KernelContext& c, size_t port, const T* measured, T correction) const {
    const T* running = c.in<T>(port + 2);
    T* out = c.out<T>(port);
    for (int64_t i = 0; i < rows_.channels; ++i) {
      out[i] = batch_share_ * correction * measured[i];
      if (batch_share_ != 1) out[i] += (1 - batch_share_) * running[i];
    }
  }

  PixelRows rows_;
  T epsilon_;
  T batch_share_;
  bool training_;
  bool has_workspace_;
};

constexpr auto batch_norm = []<class T>(const KernelSetup& setup) {
  const auto kernel = [norm = BatchNorm<T>{setup}](KernelContext& c) { norm.forward(c); };
  return in_layout_of(setup, kernel, {{0}});
};

constexpr auto batch_norm_grad = []<class T>(const KernelSetup& setup) {
  const auto kernel = [norm = BatchNorm<T>{setup}](KernelContext& c) { norm.backward(c); };
  return in_layout_of(setup, kernel, {{0, 1}});
};

template <class T>
class ResponseNorm {
 public:
  explicit ResponseNorm(const KernelSetup& setup)
      : rows_{setup.shape(0), setup.shape(0)[-1]},
        radius_{std::min(setup.attrs().get_or<int64_t>("depth_radius", 5), rows_.channels)},
        bias_{static_cast<T>(setup.attrs().get_or("bias", 1.0))},
        alpha_{static_cast<T>(setup.attrs().get_or("alpha", 1.0))},
        beta_{static_cast<T>(setup.attrs().get_or("beta", 0.5))} {}

  void forward(KernelContext& c) const {
    const T* x = c.in<T>(0);
    T* y = c.out<T>();
    rows_.for_each(c, cost(), [&](int64_t at) {
      find_norms(x + at, y + at);
      divide_by_power(x + at, y + at);
    });
  }

  void backward(KernelContext& c) const {
    const T* dy = c.in<T>(0);
    const T* x = c.in<T>(1);
    const T* y = c.in<T>(2);
    T* dx = c.out<T>();
    const Vectors<T> work{c, 1, c.input(0).size()};
    rows_.for_each(c, 2 * cost(), [&](int64_t at) {
      T* pull = work[0] + at;
      find_norms(x + at, dx + at);
      for (int64_t i = 0; i < rows_.channels; ++i) {
        pull[i] = 2 * alpha_ * beta_ * dy[at + i] * y[at + i] / dx[at + i];
      }
      divide_by_power(dy + at, dx + at);
      for_each_neighbour([&](int64_t i, int64_t j) { dx[at + i] -= x[at + i] * pull[j]; });
    });
  }

 private:
  int64_t cost() const { return 2 * radius_ + 8; }

  /// Calls `visit(i, j)` for all channels within the radius of each other, in vectorisable runs.
  template <class Visit>
  void for_each_neighbour(const Visit& visit) const {
    for (int64_t gap = -radius_; gap <= radius_; ++gap) {
      const int64_t end = rows_.channels - std::max<int64_t>(gap, 0);
      for (int64_t i = std::max<int64_t>(-gap, 0); i < end; ++i) visit(i, i + gap);
    }
  }

  void find_norms(const T* __restrict x, T* __restrict norms) const {
    std::fill_n(norms, rows_.channels, T{0});
    for_each_neighbour([=](int64_t i, int64_t j) { norms[i] += x[j] * x[j]; });
    for (int64_t i = 0; i < rows_.channels; ++i) norms[i] = bias_ + alpha_ * norms[i];
  }

  /// Replaces each norm with the value divided by its power. The usual powers need no `pow`.
  void divide_by_power(const T* __restrict values, T* __restrict norms) const {
    const auto divide = [&](const auto& power) {
      for (int64_t i = 0; i < rows_.channels; ++i) norms[i] = values[i] / power(norms[i]);
    };
    if (beta_ == 1) return divide([](T n) { return n; });
    if (beta_ == 0.5) return divide([](T n) { return std::sqrt(n); });
    if (beta_ == 0.75) return divide([](T n) { return std::sqrt(n) * std::sqrt(std::sqrt(n)); });
    divide([&](T n) { return std::pow(n, beta_); });
  }

  PixelRows rows_;
  int64_t radius_;
  T bias_;
  T alpha_;
  T beta_;
};

constexpr auto response_norm = []<class T>(const KernelSetup& setup) {
  return [norm = ResponseNorm<T>{setup}](KernelContext& c) { norm.forward(c); };
};

constexpr auto response_norm_grad = []<class T>(const KernelSetup& setup) {
  return [norm = ResponseNorm<T>{setup}](KernelContext& c) { norm.backward(c); };
};

}  // namespace

std::vector<KernelDef> normalization_kernels() {
  std::vector<KernelDef> kernels{{"LRN", typed(float_types, response_norm)},
                                 {"LRNGrad", typed(float_types, response_norm_grad)}};
  for (const std::string version : {"", "V2", "V3"}) {
    kernels.push_back({"FusedBatchNorm" + version, typed(float_types, batch_norm)});
    kernels.push_back({"FusedBatchNormGrad" + version, typed(float_types, batch_norm_grad)});
  }
  return kernels;
}

}  // namespace actorflow::cpu
