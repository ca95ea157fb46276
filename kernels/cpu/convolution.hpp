#pragma once

#include <actorflow/kernel.hpp>

#include "ops/window.hpp"

namespace actorflow::cpu {

/// A convolution relates images, a filter and a result. Each of its three ops makes one of them, or
/// its gradient, from the other two.
struct Convolution {
  /// Also the position of that operand among an op's inputs.
  enum Role : size_t { images, filter, result };

  Window window;
  Role wanted;
};

/// For float32 with channels last, and no size 0.
Kernel onednn_convolution(const Convolution& convolution, int thread_budget);

}  // namespace actorflow::cpu
