#include "kernels/cpu/convolution.hpp"

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

using Role = Convolution::Role;
using Offsets = std::array<int64_t, 3>;

/// Calls `visit` with the offsets of every image pixel, filter tap and result pixel that meet.
template <class Visit>
void for_each_tap(const Window& w, const Visit& visit) {
  const int64_t pixels = w.batch * w.rows.output * w.columns.output;
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    const int64_t line = pixel / w.columns.output;
    for (int64_t tap = 0; tap < w.rows.size * w.columns.size; ++tap) {
      const int64_t row = w.rows.position(line % w.rows.output, tap / w.columns.size);
      const int64_t column = w.columns.position(pixel % w.columns.output, tap % w.columns.size);
      if (!w.rows.contains(row) || !w.columns.contains(column)) continue;
      const int64_t source = (line / w.rows.output * w.rows.input + row) * w.columns.input + column;
      visit(Offsets{source * w.input_channels, tap * w.input_channels * w.output_channels,
                    pixel * w.output_channels});
    }
  }
}

/// Straight from the definition.
template <class T>
Kernel plain_convolution(const Convolution& convolution, int64_t output_size) {
  return [convolution, output_size](KernelContext& c) {
    const Window& w = convolution.window;
    const size_t first = (convolution.wanted + 1) % 3;
    const size_t second = (convolution.wanted + 2) % 3;
    const T* a = c.in<T>(first);
    const T* b = c.in<T>(second);
    T* out = c.out<T>();
    std::fill_n(out, output_size, T{0});
    if (w.input_channels == 0 || w.output_channels == 0) return;
    for_each_tap(w, [&](const Offsets& base) {
      for (int64_t i = 0; i < w.input_channels; ++i) {
        for (int64_t o = 0; o < w.output_channels; ++o) {
          const Offsets at{base[0] + i, base[1] + i * w.output_channels + o, base[2] + o};
          out[at[convolution.wanted]] += a[at[first]] * b[at[second]];
        }
      }
    });
  };
}

KernelFactory convolution(Role wanted) {
  const auto make = [=]<class T>(const KernelSetup& setup) {
    const auto shape = [&](Role role) {
      return role == wanted ? setup.outputs()[0].shape : setup.shape(role);
    };
    const Convolution problem{
        Window::of_convolution(setup.attrs(), shape(Role::images), shape(Role::filter)), wanted};
    const bool empty =
        shape(Role::images).element_count() == 0 || shape(Role::filter).element_count() == 0;
    if (std::is_same_v<T, float> && !empty) return onednn_convolution(problem, setup.threads());
    return plain_convolution<T>(problem, shape(wanted).element_count());
  };
  return typed(float_types, make, (wanted + 1) % 3);
}

}  // namespace

std::vector<KernelDef> convolution_kernels() {
  return {
      {"Conv2D", convolution(Role::result)},
      {"Conv2DBackpropFilter", convolution(Role::filter)},
      {"Conv2DBackpropInput", convolution(Role::images)},
  };
}

}  // namespace actorflow::cpu
