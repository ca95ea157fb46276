// A 1 by 1 convolution is a matrix product with the pixels that its strides land on.
#include "kernels/cpu/convolution.hpp"
#include "kernels/cpu/family.hpp"
#include "kernels/cpu/strided.hpp"
#include "kernels/team.hpp"

namespace actorflow::cpu {
namespace {

using Role = Convolution::Role;

class PointwiseConvolution {
 public:
  PointwiseConvolution(const Convolution& convolution, int budget)
      : w_{convolution.window},
        wanted_{convolution.wanted},
        used_{w_.batch, w_.rows.output, w_.columns.output, w_.input_channels},
        is_strided_{w_.rows.output != w_.rows.input || w_.columns.output != w_.columns.input},
        pick_{DType::float32, used_, strided_place(), StridedCopy::within(used_)},
        put_back_{DType::float32, used_, StridedCopy::within(used_), strided_place()},
        product_{product()},
        threads_{threads_for_products(convolution.work(), budget)},
        shares_{product_.share_out(threads_)} {}

  void operator()(KernelContext& c, float* result, const Finisher* finish) const {
    Tensor used = is_strided_ ? c.temporary(DType::float32, used_) : Tensor{};
    auto* pixels = static_cast<float*>(used.mutable_data());
    const int64_t outputs = w_.output_channels;
    if (wanted_ == Role::images) {
      const MatrixView gradient{c.in<float>(Role::result), outputs};
      const MatrixView filter{c.in<float>(Role::filter), outputs, true};
      if (!is_strided_) return multiply(c, {gradient, filter, result, finish});
      multiply(c, {gradient, filter, pixels});
      return spread(c, pixels, result, finish);
    }
    if (is_strided_) pick_(c, c.in<float>(Role::images), pixels);
    const MatrixView images{is_strided_ ? pixels : c.in<float>(Role::images), w_.input_channels,
                            wanted_ == Role::filter};
    const MatrixView other{c.in<float>(wanted_ == Role::filter ? Role::result : Role::filter),
                           outputs};
    multiply(c, {images, other, result, finish});
  }

 private:
  Shape images_shape() const {
    return {w_.batch, w_.rows.input, w_.columns.input, w_.input_channels};
  }

  StridedCopy::Place strided_place() const {
    StridedCopy::Place place = StridedCopy::within(images_shape());
    place.strides[1] *= std::min(w_.rows.stride, w_.rows.input);
    place.strides[2] *= std::min(w_.columns.stride, w_.columns.input);
    return place;
  }

  MatrixProduct product() const {
    const int64_t pixels = extent(used_, 0, 3);
    if (wanted_ == Role::images) return {pixels, w_.output_channels, w_.input_channels};
    if (wanted_ == Role::filter) return {w_.input_channels, pixels, w_.output_channels};
    return {pixels, w_.input_channels, w_.output_channels};
  }

  void multiply(KernelContext& c, const MatrixProduct::Operands& operands) const {
    share_balanced(c, std::ssize(shares_), threads_,
                   [&](int64_t i) { product_.multiply(operands, shares_[i]); });
  }

  /// The pixels that were passed over get zeros.
  void spread(KernelContext& c, const float* pixels, float* result, const Finisher* finish) const {
    const int64_t size = images_shape().element_count();
    c.parallel_for(size, 1,
                   [&](int64_t begin, int64_t end) { std::fill(result + begin, result + end, 0); });
    put_back_(c, pixels, result);
    finish_whole(c, result, size, finish);
  }

  Window w_;
  Role wanted_;
  Shape used_;
  bool is_strided_;
  StridedCopy pick_;
  StridedCopy put_back_;
  MatrixProduct product_;
  int threads_;
  std::vector<MatrixProduct::Share> shares_;
};

}  // namespace

Producer pointwise_convolution(const Convolution& convolution, int thread_budget) {
  return {PointwiseConvolution{convolution, thread_budget}};
}

}  // namespace actorflow::cpu
