// Making each replica's pipeline.
#include <cmath>

#include "schema/fail.hpp"
#include "storage/dataset/distribution.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

constexpr int most_shares = 1 << 16;

void require_valid(const DistributeOptions& options) {
  const auto is_count = [](int count) { return count > 0 && count <= most_shares; };
  require(is_count(options.replicas) && is_count(options.devices_per_replica),
          "there must be from 1 to {} replicas, and devices in each, not {} and {}", most_shares,
          options.replicas, options.devices_per_replica);
}

/// Its shuffles differ from those of the other replicas.
Stage as_replica(const Stage& stage, int replica, int replicas) {
  for (size_t i = 0; i < stage->components().size(); ++i) {
    require(stage->components()[i].type.shape.rank() != 0,
            "cannot distribute a dataset whose {} is a scalar, and not a batch",
            describe_component(stage->components(), i));
  }
  const auto open = [replica](const DatasetStage& input, StreamContext context,
                              PositionReader position) {
    context.replica = replica;
    return input.open(context, position);
  };
  return Transform{stage->components(), {fmt::format("replica {} of {}", replica, replicas)}, open}
      .over(stage);
}

DistributedDataset announced(Distribution distribution, const DistributeOptions& options) {
  const ShardDecision& decision = distribution.decision;
  if (options.on_decision) options.on_decision(decision.reason);
  if (options.on_decision && !decision.warning.empty()) options.on_decision(decision.warning);
  distribution.devices = options.devices_per_replica;
  return DistributedDataset{std::make_shared<Distribution>(std::move(distribution))};
}

/// Of the share that is furthest from the mean, if that is by over a tenth, and more than `noise`.
template <class Measure>
std::string skew_in(const std::map<int, InputStats>& shares, std::string_view what, double noise,
                    Measure InputStats::*measure) {
  const auto value_of = [&](const auto& share) {
    return static_cast<double>(share.second.*measure);
  };
  double mean = 0;
  for (const auto& share : shares) mean += value_of(share) / static_cast<double>(shares.size());
  const auto distance = [&](const auto& share) { return std::abs(value_of(share) - mean); };
  const auto& furthest = *std::ranges::max_element(shares, {}, distance);
  if (distance(furthest) <= std::max(0.1 * mean, noise)) return "";
  return fmt::format("worker {} {} {:.2f} times the mean", furthest.first, what,
                     value_of(furthest) / mean);
}

}  // namespace

int64_t InputContext::get_per_replica_batch_size(int64_t global_batch_size) const {
  require(num_replicas_in_sync > 0 && global_batch_size % num_replicas_in_sync == 0,
          "a global batch of {} does not divide among {} replicas", global_batch_size,
          num_replicas_in_sync);
  return global_batch_size / num_replicas_in_sync;
}

DistributedDataset distribute_dataset(const Dataset& dataset, const DistributeOptions& options) {
  require_valid(options);
  Distribution distribution;
  for (int replica = 0; replica < options.replicas; ++replica) {
    Sharding sharding{options.replicas, replica, options.policy};
    const Stage share = dataset.stage()->distribute(sharding);
    require_batched(sharding);
    distribution.epoch_of_replica.push_back(as_replica(share, replica, options.replicas));
    if (replica == 0) distribution.decision = sharding.decision;
    distribution.epochs = sharding.epochs;
    distribution.steps = sharding.steps;
  }
  return announced(std::move(distribution), options);
}

DistributedDataset distribute_datasets_from_function(
    const std::function<Dataset(const InputContext&)>& build, const DistributeOptions& options) {
  require_valid(options);
  require(build != nullptr, "distribute_datasets_from_function needs a function");
  require(options.replicas <= INT32_MAX / options.devices_per_replica,
          "there are too many devices");
  Distribution distribution{.splits_batches = false};
  distribution.decision.reason = "sharding is left to the function that builds the datasets";
  for (int replica = 0; replica < options.replicas; ++replica) {
    const Dataset share =
        build({options.replicas, replica, options.replicas * options.devices_per_replica});
    distribution.epoch_of_replica.push_back(as_replica(share.stage(), replica, options.replicas));
  }
  return announced(std::move(distribution), options);
}

DistributedDataset::DistributedDataset(std::shared_ptr<const Distribution> state)
    : state_{std::move(state)} {}

int DistributedDataset::replicas() const {
  return static_cast<int>(state_->epoch_of_replica.size());
}

const ShardDecision& DistributedDataset::decision() const { return state_->decision; }

Dataset DistributedDataset::replica(int index) const {
  Dataset share{state_->stage_of(index)};
  if (state_->epochs) share = share.repeat(*state_->epochs);
  return state_->steps ? share.take(*state_->steps) : share;
}

const Stage& detail::Distribution::stage_of(int replica) const {
  require(replica >= 0 && replica < std::ssize(epoch_of_replica),
          "there is no replica {} of {}: they are counted from 0", replica,
          epoch_of_replica.size());
  return epoch_of_replica[replica];
}

std::string describe_skew(const std::map<int, InputStats>& shares) {
  if (shares.empty()) return "";
  std::vector<std::string> findings{
      skew_in(shares, "has records at", 1, &InputStats::records),
      skew_in(shares, "reads bytes at", 4096, &InputStats::bytes_read),
      skew_in(shares, "waits for input", 1, &InputStats::wait_seconds)};
  std::erase(findings, "");
  return findings.empty() ? ""
                          : fmt::format("the shares are skewed: {}", fmt::join(findings, "; "));
}

}  // namespace actorflow
