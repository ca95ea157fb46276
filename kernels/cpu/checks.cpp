#include <cmath>
#include <condition_variable>
#include <thread>

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/text.hpp"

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

/// With quotes round a string, and enough digits to tell a number from its neighbours.
std::string literal(const Tensor& scalar) {
  if (scalar.dtype() == DType::string) return fmt::format("{:?}", scalar.item<std::string>());
  if (scalar.dtype() == DType::float32) return fmt::format("{}", scalar.item<float>());
  if (scalar.dtype() == DType::float64) return fmt::format("{}", scalar.item<double>());
  return element_text(scalar.reshaped({1}), 0);
}

/// Appends `tensor` in nested brackets, with `ends` entries from each end of every axis. It is a
/// part of a tensor that has `depth` more axes.
void append_nested(std::string& text, const Tensor& tensor, int64_t ends, int depth) {
  const Shape& shape = tensor.shape();
  if (shape.rank() == 0) {
    text += literal(tensor);
    return;
  }
  const std::string gap =
      shape.rank() == 1 ? " " : std::string(shape.rank() - 1, '\n') + std::string(depth + 1, ' ');
  text += '[';
  for (int64_t i = 0; i < shape[0]; ++i) {
    const bool skips = i == ends && shape[0] - ends > ends;
    if (i > 0 || skips) text += gap;
    if (skips) {
      text += "...";
      i = shape[0] - ends - 1;
    } else {
      const Tensor row = tensor.rows(i, i + 1).reshaped(shape.slice(1, shape.rank()));
      append_nested(text, row, ends, depth + 1);
    }
  }
  text += ']';
}

Kernel string_format(const KernelSetup& setup) {
  return [pattern = setup.attrs().get_or<std::string>("template", "%s"),
          placeholder = setup.attrs().get_or<std::string>("placeholder", "%s"),
          limit = setup.attrs().get_or<int64_t>("summarize", 3),
          count = setup.input_count()](KernelContext& c) {
    std::string text;
    size_t done = 0;
    for (size_t i = 0; i < count; ++i) {
      const size_t place = pattern.find(placeholder, done);
      text.append(pattern, done, place - done);
      done = place + placeholder.size();
      const Tensor& x = c.input(i);
      const int64_t ends = limit < 0 ? x.size() : std::min(limit, x.size());
      require_room_for_text(c, ends, 16);
      append_nested(text, x, ends, 0);
      require_room_for_text(c, 1, std::ssize(text));
    }
    *c.out<std::string>() = text + pattern.substr(done);
  };
}

/// The library prints nothing unasked.
Kernel print_nothing(const KernelSetup& /*setup*/) {
  return [](KernelContext& /*c*/) {};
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

AsyncKernel sleep(const KernelSetup& setup) {
  const std::chrono::duration<double> time{setup.attrs().get<double>("seconds")};
  return [time](AsyncCall call) {
    std::thread{[time, call = std::move(call)] {
      std::mutex mutex;
      std::unique_lock lock{mutex};
      std::condition_variable_any{}.wait_for(lock, call.stop_token(), time, [] { return false; });
      call.finish(Tensors{});
    }}.detach();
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
      {"PrintV2", print_nothing},
      {"Sleep", {}, sleep},
      {"Snapshot", reshaping},
      {"StringFormat", string_format},
  };
}

}  // namespace actorflow::cpu
