// Summaries for TensorBoard.
#include "storage/tensorflow/summaries.hpp"

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

Kernel scalar(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) {
    const auto tags = c.input(0).values<std::string>();
    const Tensor values = c.input(1).cast(DType::float64);
    std::string summary;
    for (size_t i = 0; i < tags.size(); ++i)
      summary += tensorflow::encode_scalar(tags[i], values.values<double>()[i]);
    c.set_output(0, Tensor::scalar(std::move(summary)));
  };
}

Kernel histogram(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) {
    c.set_output(0,
                 Tensor::scalar(tensorflow::encode_histogram(*c.in<std::string>(0), c.input(1))));
  };
}

Kernel image(const KernelSetup& setup) {
  return [most = setup.attrs().get_or<int64_t>("max_images", 3)](KernelContext& c) {
    c.set_output(
        0, Tensor::scalar(tensorflow::encode_images(*c.in<std::string>(0), c.input(1), most)));
  };
}

Kernel merge(const KernelSetup& setup) {
  return [inputs = setup.input_count()](KernelContext& c) {
    std::string summary;
    for (size_t i = 0; i < inputs; ++i) {
      for (const std::string& part : c.input(i).values<std::string>()) summary += part;
    }
    c.set_output(0, Tensor::scalar(std::move(summary)));
  };
}

}  // namespace

std::vector<KernelDef> summary_kernels() {
  return {{"HistogramSummary", histogram},
          {"ImageSummary", image},
          {"MergeSummary", merge},
          {"ScalarSummary", scalar}};
}

}  // namespace actorflow::cpu
