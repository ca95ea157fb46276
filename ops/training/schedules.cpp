#include <cmath>
#include <numbers>

#include <actorflow/ops.hpp>
#include <actorflow/optimizers.hpp>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

void require_rate(double rate) {
  require(rate >= 0 && std::isfinite(rate), "a learning rate must be 0 or more, not {}", rate);
}

void require_steps(int64_t steps) {
  require(steps > 0, "a schedule needs at least one step, not {}", steps);
}

}  // namespace

LearningRate::LearningRate(double rate)
    : schedule_{[rate](const Output& step) { return step.graph().constant(rate); }} {
  require_rate(rate);
}

LearningRate::LearningRate(const Output& rate)
    : schedule_{[rate](const Output&) { return cast(rate, DType::float64); }} {}

LearningRate exponential_decay(double initial, int64_t steps, double factor, bool staircase) {
  require_rate(initial);
  require_steps(steps);
  require(factor > 0, "a decay factor must be above 0, not {}", factor);
  return Schedule{[=](const Output& step) {
    return initial * pow(factor, staircase ? floor(step / steps) : step / steps);
  }};
}

LearningRate cosine_decay(double initial, int64_t steps, double last) {
  require_rate(initial);
  require_rate(last);
  require_steps(steps);
  return Schedule{[=](const Output& step) {
    return last + (initial - last) / 2 * (1 + cos(std::numbers::pi * minimum(step / steps, 1)));
  }};
}

LearningRate piecewise_constant(std::vector<int64_t> boundaries, std::vector<double> rates) {
  require(
      rates.size() == boundaries.size() + 1 && std::is_sorted(boundaries.begin(), boundaries.end()),
      "a piecewise schedule needs rising boundaries, and one rate more than it has of them");
  std::for_each(rates.begin(), rates.end(), require_rate);
  return Schedule{
      [boundaries = std::move(boundaries), rates = std::move(rates)](const Output& step) {
        Output rate = step.graph().constant(rates[0]);
        for (size_t i = 0; i < boundaries.size(); ++i) {
          rate = select(step >= boundaries[i], rates[i + 1], rate);
        }
        return rate;
      }};
}

LearningRate with_warmup(LearningRate rate, int64_t steps) {
  require_steps(steps);
  return Schedule{[rate = std::move(rate), steps](const Output& step) {
    return rate.at(step) * minimum((step + 1) / steps, 1);
  }};
}

}  // namespace actorflow
