// Convolutions as one matrix product, whose left operand has a row for each pixel of the result:
// the patch of the image under its window. Patches are copied a block at a time.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/matrix/vectors.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

using Role = Convolution::Role;

class PatchProduct {
 public:
  PatchProduct(const Convolution& convolution, int budget)
      : w_{convolution.window},
        pixels_{w_.batch * w_.rows.output * w_.columns.output},
        run_{w_.columns.size * w_.input_channels},
        depth_{w_.rows.size * run_},
        threads_{threads_for_products(convolution.work(), budget)} {}

  void convolve(KernelContext& c, float* result, const Finisher* finish) const {
    const StripKernel& kernel = strip_kernel();
    const int64_t outputs = w_.output_channels;
    Tensor panels = c.temporary(DType::float32, {depth_ * rounded_up(outputs, kernel.panel_width)});
    pack_panels({c.in<float>(Role::filter), outputs}, depth_, outputs, kernel.panel_width,
                panels.mutable_values<float>().data());
    const int64_t image_end = c.input(Role::images).size();
    const float* from = c.in<float>(Role::images);
    constexpr int64_t block = 8 * most_strip_rows;
    share_balanced(c, parts_of(pixels_, block), threads_, [&](int64_t index) {
      float* patches = thread_scratch(block * depth_ + native_lanes);
      const int64_t first = index * block;
      const int64_t count = std::min(block, pixels_ - first);
      float* to = result + first * outputs;
      copy_patches(from, image_end, {first, first + count}, patches);
      Lookahead ahead;
      if (finish != nullptr) finish->foresee(first * outputs, count * outputs, ahead);
      ahead.add(to + count * outputs, count * outputs);
      multiply_rows({.depth = depth_,
                     .columns = outputs,
                     .a = patches,
                     .a_row = depth_,
                     .b = panels.values<float>().data(),
                     .b_step = kernel.panel_width,
                     .b_panel = kernel.panel_width * depth_,
                     .c = to,
                     .c_row = outputs,
                     .ahead = &ahead},
                    count);
      if (finish != nullptr) (*finish)(first * outputs, count * outputs, to);
    });
  }

  /// The pixels are summed in a fixed number of groups, so the order does not depend on threads.
  void filter_gradient(KernelContext& c, float* result) const {
    constexpr int64_t block = 96;
    const int64_t outputs = w_.output_channels;
    const int64_t size = depth_ * outputs;
    const int64_t groups = std::min<int64_t>(16, parts_of(pixels_, block));
    Tensor memory = c.temporary(DType::float32, {groups, size});
    float* sums = memory.mutable_values<float>().data();
    const int64_t image_end = c.input(Role::images).size();
    const float* from = c.in<float>(Role::images);
    const float* gradient = c.in<float>(Role::result);
    share_balanced(c, groups, threads_, [&](int64_t group) {
      float* patches = thread_scratch(block * depth_ + native_lanes);

      const Span own{pixels_ * group / groups, pixels_ * (group + 1) / groups};
      for (int64_t first = own.begin; first < own.end; first += block) {
        const int64_t count = std::min(block, own.end - first);
        copy_patches(from, image_end, {first, first + count}, patches);
        Lookahead ahead;
        ahead.add(gradient + (first + count) * outputs, count * outputs);
        multiply_rows({.depth = count,
                       .columns = outputs,
                       .a = patches,
                       .a_row = 1,
                       .a_step = depth_,
                       .b = gradient + first * outputs,
                       .b_step = outputs,
                       .b_panel = strip_kernel().panel_width,
                       .c = sums + group * size,
                       .c_row = outputs,
                       .adds = first > own.begin,
                       .ahead = &ahead},
                      depth_);
      }
    });
    std::copy_n(sums, size, result);
    for (int64_t group = 1; group < groups; ++group) {
      std::transform(result, result + size, sums + group * size, result, std::plus{});
    }
  }

 private:
  /// Copies whole vectors where it can, and so may write one past the last patch.
  void copy_patches(const float* images, int64_t image_end, Span pixels, float* to) const {
    const WindowAxis rows = w_.rows;
    const WindowAxis columns = w_.columns;
    const int64_t channels = w_.input_channels;
    const int64_t run = run_;
    int64_t x = pixels.begin % columns.output;
    int64_t y = pixels.begin / columns.output % rows.output;
    int64_t image = pixels.begin / columns.output / rows.output;
    for (int64_t left = pixels.size(); left > 0; --left) {
      const int64_t column = columns.position(x, 0);
      const int64_t before = std::max<int64_t>(-column, 0) * channels;
      const int64_t inside = std::min(columns.input - column, columns.size) * channels - before;
      for (int64_t tap = 0; tap < rows.size; ++tap, to += run) {
        const int64_t row = rows.position(y, tap);
        const int64_t at =
            ((image * rows.input + row) * columns.input + column) * channels + before;
        if (!rows.contains(row) || inside <= 0) {
          clear(to, run);
        } else if (at + inside + native_lanes <= image_end) {
          clear(to, before);
          for (int64_t i = 0; i < inside; i += native_lanes)
            store_floats(load_floats(images + at + i), to + before + i);
          clear(to + before + inside, run - before - inside);
        } else {
          clear(to, run);
          std::copy_n(images + at, inside, to + before);
        }
      }
      if (++x < columns.output) continue;
      x = 0;
      if (++y < rows.output) continue;
      y = 0;
      ++image;
    }
  }

  /// The first store keeps the compiler from calling `memset` for a few floats.
  static void clear(float* to, int64_t count) {
    if (count > 0) store_floats(Floats{}, to);
    if (count > native_lanes) std::fill_n(to, count, 0.0F);
  }

  Window w_;
  int64_t pixels_;
  /// The floats under one row of the window.
  int64_t run_;
  int64_t depth_;
  int threads_;
};

}  // namespace

bool suits_patches(const Convolution& convolution) {
  const Window& w = convolution.window;
  // The filter, or its gradient, must stay in the cache.
  constexpr int64_t most_weights = 48 * 1024;
  return convolution.wanted != Role::images && w.groups == 1 && w.columns.dilation == 1 &&
         w.output_channels % most_lanes == 0 &&
         w.rows.size * w.columns.size * w.input_channels * w.output_channels <= most_weights;
}

Producer patch_convolution(const Convolution& convolution, int thread_budget) {
  const PatchProduct plan{convolution, thread_budget};
  if (convolution.wanted == Role::result) return {std::bind_front(&PatchProduct::convolve, plan)};
  return {[plan](KernelContext& c, float* result, const Finisher* /*finish*/) {
    plan.filter_gradient(c, result);
  }};
}

}  // namespace actorflow::cpu
