#pragma once

#include "kernels/cpu/producer.hpp"
#include "ops/window.hpp"

namespace actorflow::cpu {

/// A convolution relates images, a filter and a result. Each of its three ops makes one of them, or
/// its gradient, from the other two.
struct Convolution {
  /// Also the position of that operand among an op's inputs.
  enum Role : size_t { images, filter, result };

  /// In multiply-adds.
  double work() const {
    return static_cast<double>(window.output_shape().element_count()) *
           static_cast<double>(window.rows.size * window.columns.size * window.input_channels) /
           static_cast<double>(window.groups);
  }

  Window window;
  Role wanted;
};

// These are for float32 with channels last, and no size 0. A filter's gradient takes no finisher.

bool suits_winograd(const Window& window);
Producer winograd_convolution(const Convolution& convolution, int thread_budget);

bool suits_patches(const Convolution& convolution);
Producer patch_convolution(const Convolution& convolution, int thread_budget);

/// For a window of one pixel, with no padding and no groups.
Producer pointwise_convolution(const Convolution& convolution, int thread_budget);

Producer onednn_convolution(const Convolution& convolution, int thread_budget);

}  // namespace actorflow::cpu
