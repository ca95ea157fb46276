#include <cmath>

#include "kernels/cpu/blocks.hpp"

namespace actorflow::cpu {
namespace {

std::string element_text(const Tensor& flat, int64_t index) {
  const Tensor one = flat.rows(index, index + 1);
  const DType dtype = one.dtype();
  if (dtype == DType::string) return one.item<std::string>();
  if (dtype == DType::uint64) return std::to_string(one.item<uint64_t>());
  if (is_floating(dtype)) return fmt::format("{:g}", one.cast(DType::float64).item<double>());
  if (!is_complex(dtype)) return std::to_string(one.cast(DType::int64).item<int64_t>());
  const auto value = one.cast(DType::complex128).item<std::complex<double>>();
  return fmt::format("({:g},{:g})", value.real(), value.imag());
}

/// The first `limit` elements in TensorFlow's notation, such as "[1 2][3...]...".
std::string summary(const Tensor& tensor, int64_t limit) {
  const int64_t shown = limit < 0 ? tensor.size() : std::min(limit, tensor.size());
  const Tensor flat = tensor.reshaped({tensor.size()});
  const int depth = std::max(tensor.shape().rank() - 1, 0);
  const Strides strides = dense_strides(tensor.shape());
  const auto brackets_at = [&](int64_t index) {
    return std::count_if(strides.begin(), strides.begin() + depth,
                         [index](int64_t stride) { return index % stride == 0; });
  };
  std::string text;
  for (int64_t i = 0; i < shown; ++i) {
    const auto brackets = brackets_at(i);
    if (i > 0) text += brackets > 0 ? std::string(brackets, ']') : " ";
    text += std::string(brackets, '[') + element_text(flat, i);
  }
  if (shown > 0 && depth > 0)
    text += (brackets_at(shown) > 0 ? "" : "...") + std::string(depth, ']');
  return shown < tensor.size() ? text + "..." : text;
}

Kernel assertion(const KernelSetup& setup) {
  return [count = setup.input_count(),
          limit = setup.attrs().get_or<int64_t>("summarize", 3)](KernelContext& c) {
    if (*c.in<bool>(0)) return;
    std::string data;
    for (size_t i = 1; i < count; ++i) data += " [" + summary(c.input(i), limit) + "]";
    fail(ErrorCode::invalid_argument, "assertion failed{}{}", count > 1 ? ":" : "", data);
  };
}

template <class T>
void require_finite(std::span<const T> values, const std::string& message) {
  int64_t finite = 0;
  for (const T value : values) finite += std::abs(value) <= std::numeric_limits<T>::max() ? 1 : 0;
  if (finite == std::ssize(values)) return;
  const bool nan = std::ranges::any_of(values, [](T value) { return std::isnan(value); });
  const bool inf = std::ranges::any_of(values, [](T value) { return std::isinf(value); });
  fail(ErrorCode::invalid_argument, "{}: the tensor holds {}{}{} values", message, inf ? "Inf" : "",
       inf && nan ? " and " : "", nan ? "NaN" : "");
}

Kernel check_numerics(const KernelSetup& setup) {
  return [message = setup.attrs().get_or<std::string>("message", "")](KernelContext& c) {
    const Tensor x = converted(c, c.input(0), widen_half(c.input(0).dtype()));
    dispatch(float_types, x.dtype(), [&]<class T>() { require_finite(x.values<T>(), message); });
    c.set_output(0, c.take_input(0));
  };
}

}  // namespace

std::vector<KernelDef> check_kernels() {
  return {
      {"Assert", assertion},
      {"CheckNumerics", check_numerics},
      {"CheckNumericsV2", check_numerics},
      {"EnsureShape", reshaping},
      {"PreventGradient", reshaping},
      {"Snapshot", reshaping},
  };
}

}  // namespace actorflow::cpu
