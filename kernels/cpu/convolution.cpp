#include "kernels/cpu/convolution.hpp"

#include "kernels/cpu/nested.hpp"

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
      visit(Offsets{source * w.input_channels,
                    tap * (w.input_channels / w.groups) * w.output_channels,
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
    const int64_t inputs = w.input_channels / w.groups;
    const int64_t outputs = w.output_channels / w.groups;
    for_each_tap(w, [&](const Offsets& base) {
      for (int64_t i = 0; i < w.input_channels; ++i) {
        const int64_t weights = base[1] + i % inputs * w.output_channels;
        for (int64_t o = i / inputs * outputs, end = o + outputs; o < end; ++o) {
          const Offsets at{base[0] + i, weights + o, base[2] + o};
          T& total = out[at[convolution.wanted]];
          total = plus(total, times(a[at[first]], b[at[second]]));
        }
      }
    });
  };
}

/// oneDNN counts in 32 bits, and its kernels expect each window to reach the image.
bool suits_onednn(const WindowAxis& axis) {
  return axis.input + axis.pad_before + axis.pad_after + axis.stride < INT32_MAX / 2 &&
         std::max(axis.pad_before, axis.pad_after) < axis.span();
}

/// Empty if only the plain one will do.
Kernel tuned_convolution(const Convolution& convolution, int threads) {
  const Window& w = convolution.window;
  if (!suits_onednn(w.rows) || !suits_onednn(w.columns)) return {};
  if (suits_winograd(w)) return winograd_convolution(convolution, threads);
  const bool is_pointwise = w.rows.size == 1 && w.columns.size == 1;
  const bool is_strided = w.rows.stride > 1 || w.columns.stride > 1;
  const bool is_product = is_pointwise && !is_strided && convolution.wanted != Role::filter;
  if (!is_product && suits_patches(convolution)) return patch_convolution(convolution, threads);
  if (is_pointwise && w.groups == 1) return pointwise_convolution(convolution, threads);
  // For these, oneDNN 2.6 writes past the end of the working space that it asks for.
  if (is_pointwise && is_strided) return {};
  return onednn_convolution(convolution, threads);
}

KernelFactory convolution(Role wanted) {
  const auto make = [=]<class T>(const KernelSetup& setup) {
    const auto shape = [&](Role role) {
      return role == wanted ? setup.outputs()[0].shape : setup.shape(role);
    };
    const Convolution problem{
        Window::of_convolution(setup.def(), shape(Role::images), shape(Role::filter)), wanted};
    const bool may_tune = std::is_same_v<T, float> && shape(Role::images).element_count() > 0 &&
                          shape(Role::filter).element_count() > 0 &&
                          shape(Role::result).element_count() > 0;
    Kernel kernel = may_tune ? tuned_convolution(problem, setup.threads()) : Kernel{};
    if (!kernel) kernel = plain_convolution<T>(problem, shape(wanted).element_count());
    ImagePorts ports{{Role::images, Role::result}, wanted != Role::filter};
    std::erase(ports.inputs, wanted);
    return in_layout_of(setup, std::move(kernel), ports);
  };
  return typed(float_types + Types<int32_t>{}, make, (wanted + 1) % 3);
}

}  // namespace

std::vector<KernelDef> convolution_kernels() {
  return {
      {"Conv2D", convolution(Role::result)},
      {"Conv2DBackpropFilter", convolution(Role::filter)},
      {"Conv2DBackpropInput", convolution(Role::images)},
      {"DepthwiseConv2dNative", convolution(Role::result)},
      {"DepthwiseConv2dNativeBackpropFilter", convolution(Role::filter)},
      {"DepthwiseConv2dNativeBackpropInput", convolution(Role::images)},
  };
}

}  // namespace actorflow::cpu
