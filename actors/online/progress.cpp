#include "actors/online/progress.hpp"

#include <cmath>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr int64_t version = 1;
/// An example's weight falls by a factor of e over this many later ones.
constexpr double memory = 1000;

}  // namespace

OnlineProgress OnlineProgress::restore(const Attrs& metadata) {
  if (!is_in(metadata)) return {};
  if (const auto stored = metadata.get<int64_t>("online/version"); stored != version) {
    fail(ErrorCode::unimplemented,
         "the checkpoint's place in its log is of version {}, but this release reads version {}",
         stored, version);
  }
  const auto* rate = metadata.find<double>("online/learning_rate");
  return {metadata.get<int64_t>("online/trained"),
          metadata.get<int64_t>("online/rejected"),
          metadata.get<int64_t>("online/skipped"),
          metadata.get<double>("online/loss"),
          metadata.get<double>("online/metric"),
          metadata.get<double>("online/weight"),
          rate != nullptr ? std::optional{*rate} : std::nullopt};
}

void OnlineProgress::store(Attrs& metadata) const {
  metadata.set("online/version", version);
  metadata.set("online/trained", trained);
  metadata.set("online/rejected", rejected);
  metadata.set("online/skipped", skipped);
  metadata.set("online/loss", loss);
  metadata.set("online/metric", metric);
  metadata.set("online/weight", weight);
  metadata.erase("online/learning_rate");
  if (learning_rate) metadata.set("online/learning_rate", *learning_rate);
}

void OnlineProgress::add_batch(int64_t count, double mean_loss, double mean_metric) {
  trained += count;
  const double kept = std::exp(-static_cast<double>(count) / memory);
  weight = kept * weight + (1 - kept);
  loss += (mean_loss - loss) * (1 - kept) / weight;
  metric += (mean_metric - metric) * (1 - kept) / weight;
}

}  // namespace actorflow
