// Activations, convolution, pooling, normalisation and resizing. Images are [batch, height, width,
// channels] unless a `Layout` says otherwise.
#pragma once

#include <array>

#include <actorflow/graph.hpp>

namespace actorflow {

enum class Layout {
  channels_last,   ///< NHWC, which is the faster.
  channels_first,  ///< NCHW: the channels are axis 1.
};

/// Adds a vector along the channels.
Output bias_add(const Output& x, const Output& bias, Layout layout = Layout::channels_last);
Output relu(const Output& x);
Output relu6(const Output& x);
Output leaky_relu(const Output& x, double slope = 0.2);
Output elu(const Output& x);
Output selu(const Output& x);
Output softplus(const Output& x);
Output softsign(const Output& x);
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

/// Padding of given sizes, for `Padding::valid` to work within.
struct Margins {
  int64_t top = 0;
  int64_t bottom = 0;
  int64_t left = 0;
  int64_t right = 0;
};

struct ConvOptions {
  Size2d strides = 1;
  Padding padding = Padding::valid;
  Size2d dilations = 1;
  std::optional<Margins> margins{};
  Layout layout = Layout::channels_last;
};
/// `filter` is [height, width, input channels, output channels]. Images with a multiple of its
/// input channels are convolved in that many groups, each with its share of the output channels.
Output conv2d(const Output& images, const Output& filter, const ConvOptions& options = {});
/// Images of shape `sizes`, from an `x` in the shape that `conv2d` would make of them.
Output conv2d_transpose(const Output& x, const Output& filter, const Output& sizes,
                        const ConvOptions& options = {});
/// Convolves each channel alone. `filter` is [height, width, channels, outputs for each channel].
Output depthwise_conv2d(const Output& images, const Output& filter,
                        const ConvOptions& options = {});

struct PoolOptions {
  Size2d size = 2;
  /// By default, the size.
  std::optional<Size2d> strides{};
  Padding padding = Padding::valid;
  /// For `max_pool` only.
  std::optional<Margins> margins{};
  Layout layout = Layout::channels_last;
};
Output max_pool(const Output& images, const PoolOptions& options = {});
/// Padding does not count towards an average.
Output avg_pool(const Output& images, const PoolOptions& options = {});

/// Each has a value for each channel.
struct Moments {
  Output mean;
  Output variance;
};
struct BatchNormOptions {
  double epsilon = 1e-4;
  /// The statistics to normalise by; by default, those of the batch.
  std::optional<Moments> moments{};
  Layout layout = Layout::channels_last;
};
struct Normalized {
  Output images;
  /// Those given, or the batch's mean and unbiased variance.
  Moments moments;
};
/// Gives each channel the mean `offset` and the standard deviation `scale`.
Normalized fused_batch_norm(const Output& images, const Output& scale, const Output& offset,
                            const BatchNormOptions& options = {});

struct ResponseNormOptions {
  int64_t radius = 5;
  double bias = 1;
  double alpha = 1;
  double beta = 0.5;
};
/// Divides by (bias + alpha * s) ^ beta, where s sums the squares of the channels within `radius`.
Output local_response_norm(const Output& images, const ResponseNormOptions& options = {});

/// What coincides in an image and in its resized copy.
enum class Alignment {
  edges,    ///< The outer edges: TensorFlow's `half_pixel_centers`.
  corners,  ///< The centres of the corner pixels: `align_corners`.
  origin,   ///< The centre of the first pixel: TensorFlow 1's default.
};
/// `size` is a list of the new height and width. The result is float32, whatever the images are.
Output resize_bilinear(const Output& images, const Output& size,
                       Alignment alignment = Alignment::edges);
Output resize_nearest(const Output& images, const Output& size,
                      Alignment alignment = Alignment::edges);

/// Pads the axes after the first, cuts them into blocks of sizes `block`, and makes a batch of each
/// position in a block.
Output space_to_batch(const Output& x, const std::vector<int64_t>& block,
                      const std::vector<std::pair<int64_t, int64_t>>& paddings);
/// The inverse.
Output batch_to_space(const Output& x, const std::vector<int64_t>& block,
                      const std::vector<std::pair<int64_t, int64_t>>& crops);
/// Makes one pixel of each square of `block` by `block`, with all of their channels.
Output space_to_depth(const Output& images, int64_t block, Layout layout = Layout::channels_last);
/// The inverse.
Output depth_to_space(const Output& images, int64_t block, Layout layout = Layout::channels_last);

}  // namespace actorflow
