// Batch normalisation and local response normalisation.
#include <cstring>

#include "ops/families/family.hpp"
#include "ops/window.hpp"

namespace actorflow {
namespace {

/// Both batch norm ops take images first, and then vectors with a value for each channel.
struct BatchNormTypes {
  BatchNormTypes(const NodeView& node, size_t image_inputs)
      : images{common_dtype(node, domain::floating, 0, image_inputs),
               common_shape(node, 0, image_inputs)},
        vectors{common_dtype(node, domain::floating, image_inputs, 5)} {
    require(vectors.dtype == images.dtype ||
                (vectors.dtype == DType::float32 && images.dtype != DType::float64),
            "cannot normalise {} images with {} statistics", images.dtype, vectors.dtype);
    const int rank = images.shape.rank();
    require(rank < 0 || rank == 4 || rank == 5, "images must have 4 or 5 axes, not {}",
            images.shape);
    const int64_t axis = has_channels_first(node.attrs()) ? 1 : -1;
    vectors.shape = {images.shape[axis]};
    require_vector(node, image_inputs);
    images.shape.set(axis, vectors.shape[0]);
  }

  void require_vector(const NodeView& node, size_t input) {
    const auto merged = vectors.shape.merge(node.shape(input));
    require(merged.has_value(), "input {} must have a value for each channel of {}, but it is {}",
            input, images.shape, node.shape(input));
    vectors.shape = *merged;
  }

  TensorType images;
  TensorType vectors;
};

bool is_training(const Attrs& attrs) { return attrs.get_or("is_training", true); }
/// The batch's share in the running statistics.
double batch_share(const Attrs& attrs) { return attrs.get_or("exponential_avg_factor", 1.0); }

/// After the images come the running mean and variance, then those that were normalised by. The
/// third version's last output is a place for a library's workspace, and holds nothing.
void batch_norm_shape(ShapeContext& c) {
  BatchNormTypes types{c, 1};
  const bool reads_statistics = !is_training(c.attrs()) || batch_share(c.attrs()) != 1;
  for (size_t input = 2; input < 5; ++input) {
    with_rank(c, input, 1);
    if (input == 2 || reads_statistics) types.require_vector(c, input);
  }
  c.output(types.images.dtype, types.images.shape);
  for (int port = 1; port < 5; ++port) c.output(types.vectors.dtype, types.vectors.shape);
  if (c.def().op.ends_with("V3")) c.output(types.vectors.dtype, {});
}

void batch_norm_grad_shape(ShapeContext& c) {
  BatchNormTypes types{c, 2};
  for (const size_t input : {3, 4}) types.require_vector(c, input);
  c.output(types.images.dtype, types.images.shape);
  for (const Shape& shape : {types.vectors.shape, types.vectors.shape, Shape{0}, Shape{0}}) {
    c.output(types.vectors.dtype, shape);
  }
}

/// Arithmetic between images and per-channel vectors, in the vectors' dtype.
class Channels {
 public:
  Channels(const GradientContext& g, const Output& images, const Output& mean)
      : layout_{{"data_format", std::string{has_channels_first(g.attrs()) ? "NCHW" : "NHWC"}}},
        epsilon_{g.attrs().get_or("epsilon", 1e-4)},
        images_{images},
        mean_{mean} {}

  Output widen(const Output& images) const { return cast(images, mean_.dtype()); }
  Output narrow(const Output& images) const { return cast(images, images_.dtype()); }
  Output total(const Output& images) const { return add_op("BiasAddGrad", {images}, layout_); }
  Output spread(const Output& vector) const {
    return add_op("BiasAdd", {zeros_like(widen(images_)), vector}, layout_);
  }
  Output centered() const { return add_op("BiasAdd", {widen(images_), -mean_}, layout_); }
  Output inverse_deviation(const Output& variance) const { return rsqrt(variance + epsilon_); }
  /// The number of values in one channel, as float64.
  Output count() const {
    return cast(size_of(images_), DType::float64) / cast(size_of(mean_), DType::float64);
  }

 private:
  Attrs layout_;
  double epsilon_;
  Output images_;
  Output mean_;
};

/// What reaches the images through the statistics of the batch.
Output through_moments(const GradientContext& g) {
  const Channels channels{g, g.input(0), g.output(3)};
  const double share = batch_share(g.attrs());
  const Output count = channels.count();
  const Output unbiasing = channels.widen(share * count / maximum(count - 1, 1));
  const Output to_mean = g.upstream(3) + g.upstream(1) * share;
  const Output to_variance = g.upstream(4) + g.upstream(2) * unbiasing;
  return channels.narrow(
      (channels.spread(to_mean) + channels.spread(2 * to_variance) * channels.centered()) *
      channels.widen(1 / count));
}

void batch_norm_gradient(GradientContext& g) {
  const std::string version = g.operation().def().op.substr(std::strlen("FusedBatchNorm"));
  std::vector<Output> inputs{g.upstream(), g.input(0), g.input(1), g.output(3), g.output(4)};
  if (version == "V3") inputs.push_back(g.output(5));
  const Outputs grads =
      g.operation().graph().add("FusedBatchNormGrad" + version, inputs, g.attrs()).outputs();
  const bool training = is_training(g.attrs());
  const bool moments_used = g.reaches(1) || g.reaches(2) || g.reaches(3) || g.reaches(4);
  g.set(0, [&] { return training && moments_used ? grads[0] + through_moments(g) : grads[0]; });
  g.set(1, [&] { return grads[1]; });
  g.set(2, [&] { return grads[2]; });

  if (training) {
    const double kept = 1 - batch_share(g.attrs());
    if (kept != 0 && g.reaches(1)) g.set(3, [&] { return g.upstream(1) * kept; });
    if (kept != 0 && g.reaches(2)) g.set(4, [&] { return g.upstream(2) * kept; });
    return;
  }
  const auto r = [&] { return Channels{g, g.input(0), g.input(3)}.inverse_deviation(g.input(4)); };
  g.set(3, [&] { return g.upstream(1) + g.upstream(3) - g.input(1) * r() * grads[2]; });
  g.set(4, [&] { return g.upstream(2) + g.upstream(4) - g.input(1) * square(r()) * grads[1] / 2; });
}

/// With r = 1 / sqrt(variance + epsilon) and c = x - mean, the op gives
///   dx = scale r (dy - t sum(dy) - t r^2 c sum(dy c)), dscale = r sum(dy c), doffset = sum(dy),
/// where t is 1 / count in training, and otherwise 0.
void batch_norm_grad_gradient(GradientContext& g) {
  const Channels channels{g, g.input(1), g.input(3)};
  const Output dy = channels.widen(g.input(0));
  const Output up = channels.widen(g.upstream(0));
  const Output scale = g.input(2);
  const Output c = channels.centered();
  const Output r = channels.inverse_deviation(g.input(4));
  const Output t = channels.widen((is_training(g.attrs()) ? 1 : 0) / channels.count());

  const Output dy_c = channels.total(dy * c);
  const Output mean_up = t * channels.total(up);
  const Output mean_up_c = t * square(r) * channels.total(up * c);
  const Output direct = channels.total(up * dy) - mean_up * channels.total(dy);
  const Output to_dy_c = channels.spread(r * (g.upstream(1) - scale * mean_up_c));
  const Output to_c = to_dy_c * dy - channels.spread(t * scale * r * square(r) * dy_c) * up;

  g.set(0, [&] {
    return channels.narrow(channels.spread(scale * r) * up + to_dy_c * c +
                           channels.spread(g.upstream(2) - scale * r * mean_up));
  });
  g.set(1, [&] { return channels.narrow(to_c); });
  g.set(2, [&] { return r * (direct - mean_up_c * dy_c); });
  g.set(3, [&] { return -channels.total(to_c); });
  g.set(4, [&] {
    const Output to_r = scale * (direct - 3 * mean_up_c * dy_c) + g.upstream(1) * dy_c;
    return to_r * r * square(r) / -2;
  });
}

void response_norm_shape(ShapeContext& c) {
  require(c.attrs().get_or<int64_t>("depth_radius", 5) >= 0, "its radius cannot be negative");
  c.output(common_dtype(c, domain::floating), ImageShape::of(common_shape(c)).shape());
}

void response_norm_gradient(GradientContext& g) {
  g.set(0, [&] { return add_op("LRNGrad", {g.upstream(), g.input(0), g.output()}, g.attrs()); });
}

}  // namespace

std::vector<OpDef> normalization_ops() {
  return {
      {"FusedBatchNorm", 5, batch_norm_shape, batch_norm_gradient},
      {"FusedBatchNormGrad", 5, batch_norm_grad_shape, batch_norm_grad_gradient},
      {"FusedBatchNormGradV2", 5, batch_norm_grad_shape, batch_norm_grad_gradient},
      {"FusedBatchNormGradV3", 6, batch_norm_grad_shape, batch_norm_grad_gradient},
      {"FusedBatchNormV2", 5, batch_norm_shape, batch_norm_gradient},
      {"FusedBatchNormV3", 5, batch_norm_shape, batch_norm_gradient},
      {"LRN", 1, response_norm_shape, response_norm_gradient},
      {"LRNGrad", 3, response_norm_shape, Gradient::Kind::refused},
  };
}

Normalized fused_batch_norm(const Output& images, const Output& scale, const Output& offset,
                            const BatchNormOptions& options) {
  Graph graph = images.graph();
  const Output none = options.moments ? Output{} : graph.constant(Tensor{scale.dtype(), {0}});
  const Moments given = options.moments.value_or(Moments{none, none});
  const Operation node =
      graph.add("FusedBatchNormV3", {images, scale, offset, given.mean, given.variance},
                {{"epsilon", options.epsilon},
                 {"is_training", !options.moments},
                 {"data_format", data_format(options.layout)}});
  return {node.output(0), {node.output(1), node.output(2)}};
}

Output local_response_norm(const Output& images, const ResponseNormOptions& options) {
  return add_op("LRN", {images},
                {{"depth_radius", options.radius},
                 {"bias", options.bias},
                 {"alpha", options.alpha},
                 {"beta", options.beta}});
}

}  // namespace actorflow
