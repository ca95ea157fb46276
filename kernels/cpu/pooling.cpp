// Pools are our own loops, along the channels: oneDNN's max-pool gradient needs a workspace from
// the forward pass, which the op does not have.
#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/nested.hpp"
#include "ops/window.hpp"

namespace actorflow::cpu {
namespace {

/// The pixels of one image that lie under one window.
struct Patch {
  int64_t size() const { return (row_end - row_begin) * (column_end - column_begin); }

  /// Calls `visit` with each pixel's offset, in row-major order.
  template <class Visit>
  void for_each(const Window& w, const Visit& visit) const {
    for (int64_t row = row_begin; row < row_end; ++row) {
      for (int64_t column = column_begin; column < column_end; ++column) {
        visit(offset(w, row, column));
      }
    }
  }

  template <class Visit>
  void for_each_backwards(const Window& w, const Visit& visit) const {
    for (int64_t row = row_end; row-- > row_begin;) {
      for (int64_t column = column_end; column-- > column_begin;) visit(offset(w, row, column));
    }
  }

  int64_t offset(const Window& w, int64_t row, int64_t column) const {
    return ((image * w.rows.input + row) * w.columns.input + column) * w.input_channels;
  }

  int64_t image;
  int64_t row_begin;
  int64_t row_end;
  int64_t column_begin;
  int64_t column_end;
};

/// Calls `pool(patch, output offset)` for the windows of some rows of the output, which are counted
/// through the whole batch.
template <class Pool>
void visit_lines(const Window& w, int64_t begin, int64_t end, const Pool& pool) {
  const auto clamp = [](const WindowAxis& axis, int64_t index, int64_t tap) {
    return std::clamp<int64_t>(axis.position(index, tap), 0, axis.input);
  };
  int64_t at = begin * w.columns.output * w.input_channels;
  for (int64_t line = begin; line < end; ++line) {
    const int64_t image = line / w.rows.output;
    const int64_t y = line % w.rows.output;
    for (int64_t x = 0; x < w.columns.output; ++x, at += w.input_channels) {
      pool(Patch{image, clamp(w.rows, y, 0), clamp(w.rows, y, w.rows.size), clamp(w.columns, x, 0),
                 clamp(w.columns, x, w.columns.size)},
           at);
    }
  }
}

int64_t line_cost(const Window& w) {
  const int64_t taps =
      std::min(w.rows.size, w.rows.input) * std::min(w.columns.size, w.columns.input);
  return w.columns.output * w.input_channels * std::min<int64_t>(taps, 1 << 16);
}

/// For kernels that write a value for each window.
template <class Pool>
void for_each_patch(KernelContext& c, const Window& w, const Pool& pool) {
  if (w.output_shape().element_count() == 0) return;
  c.parallel_for(
      w.batch * w.rows.output, line_cost(w),
      with_widest_vectors([&](int64_t begin, int64_t end) { visit_lines(w, begin, end, pool); }));
}

/// For kernels that add to `images`, which this clears. Windows overlap, so threads share no image.
template <class T, class Pool>
void spread_patches(KernelContext& c, const Window& w, T* images, const Pool& pool) {
  const int64_t size = w.rows.input * w.columns.input * w.input_channels;
  if (w.batch == 0 || size == 0) return;
  const auto spread = [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      std::fill_n(images + image * size, size, T{0});
      visit_lines(w, image * w.rows.output, (image + 1) * w.rows.output, pool);
    }
  };
  c.parallel_for(w.batch, w.rows.output * line_cost(w), with_widest_vectors<T>(spread));
}

template <class T>
void add_scaled(const T* __restrict from, T scale, T* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] += from[i] * scale;
}

template <class T>
void keep_larger(const T* __restrict from, T* __restrict to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = larger(to[i], from[i]);
}

/// Hands each channel's `unclaimed` gradient to this pixel if it holds the maximum.
template <class T>
void claim(const T* __restrict pixel, const T* __restrict maximum, T* __restrict unclaimed,
           T* __restrict gradient, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T offered = unclaimed[i];
    const bool wins = pixel[i] == maximum[i];
    gradient[i] += wins ? offered : T{0};
    unclaimed[i] = wins ? T{0} : offered;
  }
}

template <class T>
constexpr T lowest() {
  using Limits = std::numeric_limits<T>;
  return Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
}

constexpr auto max_pool = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup, setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    T* out = c.out<T>();
    for_each_patch(c, w, [&](const Patch& patch, int64_t at) {
      std::fill_n(out + at, w.input_channels, lowest<T>());
      patch.for_each(w,
                     [&](int64_t pixel) { keep_larger(in + pixel, out + at, w.input_channels); });
    });
  };
};

/// Of equal maxima, the first takes the gradient.
constexpr auto max_pool_grad = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup, setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    const T* maxima = c.in<T>(1);
    const T* dy = c.in<T>(2);
    T* dx = c.out<T>();
    spread_patches(c, w, dx, [&](const Patch& patch, int64_t at) {
      constexpr int64_t block = 256;
      std::array<T, block> unclaimed;
      for (int64_t first = 0; first < w.input_channels; first += block) {
        const int64_t count = std::min(block, w.input_channels - first);
        std::copy_n(dy + at + first, count, unclaimed.data());
        patch.for_each(w, [&](int64_t pixel) {
          claim(in + pixel + first, maxima + at + first, unclaimed.data(), dx + pixel + first,
                count);
        });
      }
    });
  };
};

/// Picks from the third input, at the first maximum of each window.
constexpr auto max_pool_grad_grad = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup, setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    const T* maxima = c.in<T>(1);
    const T* values = c.in<T>(2);
    T* out = c.out<T>();
    for_each_patch(c, w, [&](const Patch& patch, int64_t at) {
      std::fill_n(out + at, w.input_channels, T{0});
      patch.for_each_backwards(w, [&](int64_t pixel) {
        for (int64_t i = 0; i < w.input_channels; ++i) {
          if (in[pixel + i] == maxima[at + i]) out[at + i] = values[pixel + i];
        }
      });
    });
  };
};

constexpr auto avg_pool = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup, setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    T* out = c.out<T>();
    for_each_patch(c, w, [&](const Patch& patch, int64_t at) {
      const T share = 1 / static_cast<T>(patch.size());
      std::fill_n(out + at, w.input_channels, T{0});
      patch.for_each(
          w, [&](int64_t pixel) { add_scaled(in + pixel, share, out + at, w.input_channels); });
    });
  };
};

constexpr auto avg_pool_grad = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup, setup.outputs()[0].shape)](KernelContext& c) {
    const T* dy = c.in<T>(1);
    T* dx = c.out<T>();
    spread_patches(c, w, dx, [&](const Patch& patch, int64_t at) {
      const T share = 1 / static_cast<T>(patch.size());
      patch.for_each(
          w, [&](int64_t pixel) { add_scaled(dy + at, share, dx + pixel, w.input_channels); });
    });
  };
};

template <class TypeList, class Make>
KernelFactory pool(TypeList types, Make make, const std::vector<size_t>& image_inputs) {
  const auto fitted = [=]<class T>(const KernelSetup& setup) {
    return in_layout_of(setup, make.template operator()<T>(setup), {image_inputs});
  };
  return typed(types, fitted, image_inputs.front());
}

Kernel max_pool_of_any(const KernelSetup& setup) {
  const Window w = Window::of_pool(setup, setup.shape(0));
  if (w.output_channels == w.input_channels) {
    return widened(pool(float_types + Types<int64_t>{}, max_pool, {0}), widen_integer)(setup);
  }
  const Shape runs{w.output_shape().element_count(), w.input_channels / w.output_channels};
  const NestedOp max{setup, "Max", {{setup.dtype(0), runs}, constant_input(Tensor::scalar(1))}};
  return [max, runs, shape = w.output_shape()](KernelContext& c) {
    c.set_output(0, max(c, c.input(0).reshaped(runs)).reshaped(shape));
  };
}

}  // namespace

std::vector<KernelDef> pooling_kernels() {
  const KernelFactory gradient = pool(float_types, max_pool_grad, {0, 1, 2});
  const KernelFactory second_gradient = pool(float_types, max_pool_grad_grad, {0, 1, 2});
  return {
      {"AvgPool", pool(float_types, avg_pool, {0})},
      {"AvgPoolGrad", pool(float_types, avg_pool_grad, {1})},
      {"MaxPool", max_pool_of_any},
      {"MaxPoolGrad", gradient},
      {"MaxPoolGradGrad", second_gradient},
      {"MaxPoolGradGradV2", second_gradient},
      {"MaxPoolGradV2", gradient},
      {"MaxPoolV2", max_pool_of_any},
  };
}

}  // namespace actorflow::cpu
