// Pools are our own loops, along the channels: oneDNN's max-pool gradient needs a workspace from
// the forward pass, which the op does not have.
#include "kernels/cpu/family.hpp"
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
        visit(((image * w.rows.input + row) * w.columns.input + column) * w.input_channels);
      }
    }
  }

  int64_t image;
  int64_t row_begin;
  int64_t row_end;
  int64_t column_begin;
  int64_t column_end;
};

/// Calls `start(image)`, then `pool(patch, output offset)` for each of the image's windows.
template <class Start, class Pool>
void for_each_patch(KernelContext& c, const Window& w, const Start& start, const Pool& pool) {
  const int64_t outputs = w.rows.output * w.columns.output * w.input_channels;
  const int64_t taps =
      std::min(w.rows.size, w.rows.input) * std::min(w.columns.size, w.columns.input);
  const auto clamp = [](const WindowAxis& axis, int64_t index, int64_t tap) {
    return std::clamp<int64_t>(axis.position(index, tap), 0, axis.input);
  };
  c.parallel_for(w.batch, outputs * taps, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      start(image);
      int64_t at = image * outputs;
      for (int64_t y = 0; y < w.rows.output; ++y) {
        for (int64_t x = 0; x < w.columns.output; ++x, at += w.input_channels) {
          pool(Patch{image, clamp(w.rows, y, 0), clamp(w.rows, y, w.rows.size),
                     clamp(w.columns, x, 0), clamp(w.columns, x, w.columns.size)},
               at);
        }
      }
    }
  });
}

constexpr auto nothing = [](int64_t /*image*/) {};

template <class T>
auto zeroing(T* images, const Window& w) {
  const int64_t size = w.rows.input * w.columns.input * w.input_channels;
  return [images, size](int64_t image) { std::fill_n(images + image * size, size, T{0}); };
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

constexpr auto max_pool = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup.attrs(), setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    T* out = c.out<T>();
    for_each_patch(c, w, nothing, [&](const Patch& patch, int64_t at) {
      std::fill_n(out + at, w.input_channels, -std::numeric_limits<T>::infinity());
      patch.for_each(w,
                     [&](int64_t pixel) { keep_larger(in + pixel, out + at, w.input_channels); });
    });
  };
};

/// Of equal maxima, the first takes the gradient.
constexpr auto max_pool_grad = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup.attrs(), setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    const T* maxima = c.in<T>(1);
    const T* dy = c.in<T>(2);
    T* dx = c.out<T>();
    for_each_patch(c, w, zeroing(dx, w), [&](const Patch& patch, int64_t at) {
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

constexpr auto avg_pool = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup.attrs(), setup.shape(0))](KernelContext& c) {
    const T* in = c.in<T>(0);
    T* out = c.out<T>();
    for_each_patch(c, w, nothing, [&](const Patch& patch, int64_t at) {
      const T share = 1 / static_cast<T>(patch.size());
      std::fill_n(out + at, w.input_channels, T{0});
      patch.for_each(
          w, [&](int64_t pixel) { add_scaled(in + pixel, share, out + at, w.input_channels); });
    });
  };
};

constexpr auto avg_pool_grad = []<class T>(const KernelSetup& setup) {
  return [w = Window::of_pool(setup.attrs(), setup.outputs()[0].shape)](KernelContext& c) {
    const T* dy = c.in<T>(1);
    T* dx = c.out<T>();
    for_each_patch(c, w, zeroing(dx, w), [&](const Patch& patch, int64_t at) {
      const T share = 1 / static_cast<T>(patch.size());
      patch.for_each(
          w, [&](int64_t pixel) { add_scaled(dy + at, share, dx + pixel, w.input_channels); });
    });
  };
};

}  // namespace

std::vector<KernelDef> pooling_kernels() {
  return {
      {"AvgPool", typed(float_types, avg_pool)},
      {"AvgPoolGrad", typed(float_types, avg_pool_grad, 1)},
      {"MaxPool", typed(float_types, max_pool)},
      {"MaxPoolGrad", typed(float_types, max_pool_grad)},
  };
}

}  // namespace actorflow::cpu
