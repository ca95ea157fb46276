#include "actors/jobs/table/number_scale.hpp"

#include <cmath>

namespace actorflow {
namespace {

/// Beyond this many standard deviations, a scaled value grows only as its logarithm.
constexpr double linear_range = 4;
constexpr double largest_scaled = 12;

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[std::lround(share * static_cast<double>(sorted.size() - 1))];
}

/// For values that span orders of magnitude, the size of the small ones; else 0.
double logarithm_unit(const std::vector<double>& values) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (value != 0) sizes.push_back(std::abs(value));
  }
  std::sort(sizes.begin(), sizes.end());
  const bool is_skewed = !sizes.empty() && quantile(sizes, 0.99) / 30 > quantile(sizes, 0.5);
  return is_skewed ? quantile(sizes, 0.05) : 0;
}

double compress(double value, double unit) {
  return unit == 0 ? value
                   : static_cast<double>(std::asinh(static_cast<long double>(value) / unit));
}

/// The mean and the standard deviation, with the share `tail` at each end pulled in to the rest.
std::pair<double, double> moments(const std::vector<double>& sorted, double tail) {
  const double low = quantile(sorted, tail);
  const double high = quantile(sorted, 1 - tail);
  if (low == high) return {low, 0};
  const auto count = static_cast<long double>(sorted.size());
  long double sum = 0;
  for (const double value : sorted) sum += std::clamp(value, low, high);
  long double squares = 0;
  for (const double value : sorted) {
    const long double deviation = std::clamp(value, low, high) - sum / count;
    squares += deviation * deviation;
  }
  return {static_cast<double>(sum / count), static_cast<double>(std::sqrt(squares / count))};
}

}  // namespace

NumberScale NumberScale::fit(const NumberProfile& profile) {
  std::vector<double> values = profile.sorted_sample();
  NumberScale scale{.unit = logarithm_unit(values), .marks_missing = profile.missing > 0};
  if (values.empty()) return scale;
  for (double& value : values) value = compress(value, scale.unit);
  std::tie(scale.center, scale.spread) = moments(values, 0.01);
  // What seldom differs from one value is measured by how far it then does.
  if (scale.spread == 0)
    scale.spread =
        std::max(values.back() - scale.center, scale.center - values.front()) / linear_range;
  if (!std::isnormal(scale.spread)) scale.spread = 1;
  return scale;
}

float NumberScale::operator()(double value) const {
  if (std::isnan(value)) return 0;
  const double scaled = (compress(value, unit) - center) / spread;
  const double excess = std::abs(scaled) - linear_range;
  if (excess <= 0) return static_cast<float>(scaled);
  return static_cast<float>(
      std::copysign(std::min(linear_range + std::log1p(excess), largest_scaled), scaled));
}

std::vector<float> NumberScale::bin_edges(const NumberProfile& profile, int64_t bins) const {
  if (bins == 0) return {};
  const std::vector<double> sample = profile.sorted_sample();
  // One very common value, often 0, must not take all the bins.
  const auto most_copies = static_cast<size_t>(std::ssize(sample) / bins + 1);
  std::vector<float> values;
  for (const double value : sample) {
    const float scaled = (*this)(value);
    if (values.size() < most_copies || values[values.size() - most_copies] != scaled)
      values.push_back(scaled);
  }
  std::vector<float> edges;
  for (int64_t bin = 0; bin <= bins && !values.empty(); ++bin) {
    const float edge = values[(values.size() - 1) * bin / bins];
    if (edges.empty() || edge > edges.back() + 1e-4F) edges.push_back(edge);
  }
  if (edges.size() < 3) edges.clear();
  return edges;
}

}  // namespace actorflow
