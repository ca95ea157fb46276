// Activations, convolution and pooling. Images are [batch, height, width, channels].
#pragma once

#include <array>

#include <actorflow/graph.hpp>

namespace actorflow {

/// Adds a vector along the last axis.
Output bias_add(const Output& x, const Output& bias);
Output relu(const Output& x);
Output relu6(const Output& x);
Output leaky_relu(const Output& x, double slope = 0.2);
Output elu(const Output& x);
Output softplus(const Output& x);
/// Along the last axis.
Output softmax(const Output& logits);
Output log_softmax(const Output& logits);
/// Half the sum of the squares.
Output l2_loss(const Output& x);

/// One loss for each row of `logits`, which is [batch, classes]. `labels` holds each row's class as
/// an integer, or its probabilities in the shape of `logits`.
Output softmax_cross_entropy(const Output& logits, const Output& labels);

/// A height and a width; one number stands for both.
struct Size2d {
  Size2d(int64_t both) : height{both}, width{both} {}
  Size2d(int64_t height, int64_t width) : height{height}, width{width} {}

  int64_t height;
  int64_t width;
};

enum class Padding {
  valid,  ///< Windows stay inside the image.
  same,   ///< The output's size is the input's, divided by the stride and rounded up.
};

struct ConvOptions {
  Size2d strides = 1;
  Padding padding = Padding::valid;
  Size2d dilations = 1;
};
/// `filter` is [height, width, input channels, output channels].
Output conv2d(const Output& images, const Output& filter, const ConvOptions& options = {});

struct PoolOptions {
  Size2d size = 2;
  /// By default, the size.
  std::optional<Size2d> strides{};
  Padding padding = Padding::valid;
};
Output max_pool(const Output& images, const PoolOptions& options = {});
/// Padding does not count towards an average.
Output avg_pool(const Output& images, const PoolOptions& options = {});

}  // namespace actorflow
