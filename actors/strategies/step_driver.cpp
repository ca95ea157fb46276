#include "actors/strategies/step_driver.hpp"

namespace actorflow {

StepOutcome outcome_of(const Tensors& fetched) {
  StepOutcome outcome;
  for (size_t i = 0; i < fetched.size(); i += 2) outcome.records += fetched[i + 1].item<int32_t>();
  for (size_t i = 0; i < fetched.size(); i += 2) {
    const double records = fetched[i + 1].item<int32_t>();
    if (records == 0) continue;
    const auto loss = fetched[i].cast(DType::float64).item<double>();
    outcome.loss += loss * (records / static_cast<double>(outcome.records));
  }
  return outcome;
}

Feeds with_batch(Feeds feeds, const Outputs& batch, const Tensors& values) {
  for (size_t i = 0; i < batch.size(); ++i) feeds.push_back({batch[i], values[i]});
  return feeds;
}

}  // namespace actorflow
