#include "actors/strategies/share_plan.hpp"

#include <numeric>

#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

int64_t records_in(const Tensors& batch) {
  for (const Tensor& tensor : batch) {
    require(tensor.shape().rank() > 0 && tensor.shape()[0] == batch[0].shape()[0],
            "each tensor of a batch needs a row for each record, but one is {} and another {}",
            batch[0].shape(), tensor.shape());
  }
  return batch[0].shape()[0];
}

/// One replica's rows of each batch. The first replica has some of any batch.
class SliceStream final : public Stream {
 public:
  SliceStream(std::unique_ptr<Stream> batches, int replica, int replicas)
      : batches_{std::move(batches)}, replica_{replica}, replicas_{replicas} {}

  Rows next(int64_t /*most*/) override {
    const Rows rows = batches_->next(1);
    if (rows.count == 0) return {};
    Tensors batch = rows.element(0);
    const int64_t begin = range_start(records_in(batch), replica_, replicas_);
    const int64_t end = range_start(records_in(batch), replica_ + 1, replicas_);
    // A copy is aligned, and does not keep the other replicas' rows in memory.
    for (Tensor& tensor : batch) tensor = tensor.rows(begin, end).clone();
    return Rows::of_element(std::move(batch));
  }

  void save(InputPosition& position) const override { batches_->save(position); }

 private:
  std::unique_ptr<Stream> batches_;
  int replica_;
  int replicas_;
};

Dataset sliced(const Dataset& batches, int replica, int replicas) {
  const auto open = [=](const DatasetStage& input, const StreamContext& context,
                        PositionReader position) {
    return std::make_unique<SliceStream>(input.open(context, position), replica, replicas);
  };
  const Meaning meaning{fmt::format("slice {} of {}", replica, replicas)};
  return Dataset{Transform{batches.components(), meaning, open}.over(batches.stage())};
}

struct EpochForm {
  /// How many of the shard's batches make one.
  int joined = 1;
  /// It is filled up to this with empty batches.
  std::optional<int64_t> length{};
};

/// One epoch of a shard.
class EpochStream final : public Stream {
 public:
  EpochStream(const DatasetStage& shard, const StreamContext& context, PositionReader position,
              const EpochForm& form)
      : components_{shard.components()},
        form_{form},
        given_{position.take()},
        shard_{shard.open(context, position)} {}

  Rows next(int64_t /*most*/) override {
    const std::vector<Rows> runs = shard_->next_exactly(form_.joined);
    std::vector<Rows> parts;
    for (const Rows& run : runs) {
      for (int64_t i = 0; i < run.count; ++i) {
        const Tensors batch = run.element(i);
        if (records_in(batch) > 0) parts.push_back(Rows::of_stacked(records_in(batch), batch));
      }
    }
    if (form_.length ? given_ == *form_.length : runs.empty()) {
      if (parts.empty()) return {};
      fail(ErrorCode::failed_precondition,
           "a shard has more than the {} batches that were counted in it: use the DATA policy",
           given_);
    }
    ++given_;
    if (parts.empty()) return Rows::of_element(empty_batch(components_));
    Tensors batch;
    for (const Column& column : concatenate(parts).columns) batch.push_back(column.stacked);
    return Rows::of_element(std::move(batch));
  }

  void save(InputPosition& position) const override {
    position.push_back(given_);
    shard_->save(position);
  }

 private:
  const Components& components_;
  EpochForm form_;
  int64_t given_;
  std::unique_ptr<Stream> shard_;
};

Dataset epoch_of_shard(const Dataset& batches, Sharding& sharding, const EpochForm& form) {
  const Stage shard = batches.stage()->distribute(sharding);
  require_batched(sharding);
  const auto open = [form, replica = sharding.replica](
                        const DatasetStage& input, StreamContext context, PositionReader position) {
    context.replica = replica;
    return std::make_unique<EpochStream>(input, context, position, form);
  };
  const Meaning meaning{fmt::format("shard {} of {} by {} to {}", sharding.replica,
                                    sharding.replicas, form.joined, form.length.value_or(any)),
                        0, true};
  return Dataset{Transform{shard->components(), meaning, open}.over(shard)};
}

/// Up to the last that has records.
int64_t count_batches(const Dataset& epoch) {
  DatasetIterator pass = epoch.iterator();
  int64_t length = 0;
  for (int64_t seen = 1; const std::optional<Tensors> batch = pass.next(); ++seen) {
    if (records_in(*batch) > 0) length = seen;
  }
  return length;
}

}  // namespace

SharePlan SharePlan::make(const Dataset& batches, int replicas, const StrategyOptions& options) {
  for (size_t i = 0; i < batches.components().size(); ++i) {
    const Shape& shape = batches.components()[i].type.shape;
    require(shape.rank() != 0 && (replicas == 1 || shape[0] == any),
            "the input must give batches of any size, but its {} is {}",
            describe_component(batches.components(), i), shape);
  }
  if (replicas == 1) return {};
  SharePlan plan{replicas, options.kind == StrategyKind::async};
  if (options.shard == ShardPolicy::data) return plan;

  Sharding trial{replicas, 0, options.shard};
  batches.stage()->distribute(trial);
  if (options.on_warning && !trial.decision.warning.empty())
    options.on_warning(trial.decision.warning);
  plan.policy = trial.decision.policy;
  if (plan.policy == ShardPolicy::data) return plan;
  require(trial.epochs && !trial.steps,
          "{} sharding needs a dataset that ends with repeat, and has no take after it",
          to_string(plan.policy));
  for (int replica = 0; replica < replicas; ++replica) {
    Sharding sharding{replicas, replica, plan.policy};
    const EpochForm form{plan.takes_turns ? replicas : 1};
    plan.lengths.push_back(count_batches(epoch_of_shard(batches, sharding, form)));
  }
  require(plan.steps_per_epoch() > 0, "the input has no records");
  return plan;
}

SharePlan SharePlan::restore(const Attrs& attrs) {
  return {static_cast<int>(attrs.get<int64_t>("shares/replicas")),
          attrs.get<bool>("shares/takes_turns"),
          parse_shard_policy(attrs.get<std::string>("shares/policy")),
          attrs.get_or<std::vector<int64_t>>("shares/lengths", {})};
}

void SharePlan::store(Attrs& attrs) const {
  attrs.set("shares/replicas", int64_t{replicas});
  attrs.set("shares/takes_turns", takes_turns);
  attrs.set("shares/policy", std::string{to_string(policy)});
  if (!lengths.empty()) attrs.set("shares/lengths", lengths);
}

Dataset SharePlan::share(const Dataset& batches, int replica) const {
  require(replica >= 0 && replica < replicas, "there is no replica {} of {}", replica, replicas);
  if (replicas == 1) return batches;
  if (policy == ShardPolicy::data)
    return takes_turns ? batches.shard(replicas, replica) : sliced(batches, replica, replicas);
  Sharding sharding{replicas, replica, policy};
  const EpochForm form =
      takes_turns ? EpochForm{replicas, lengths.at(replica)} : EpochForm{1, steps_per_epoch()};
  const Dataset epoch = epoch_of_shard(batches, sharding, form);
  return epoch.repeat(sharding.epochs.value_or(1));
}

std::optional<int64_t> SharePlan::steps_per_epoch() const {
  if (lengths.empty()) return std::nullopt;
  return takes_turns ? std::accumulate(lengths.begin(), lengths.end(), int64_t{0})
                     : std::ranges::max(lengths);
}

std::vector<int> SharePlan::turns() const {
  if (!takes_turns) return {0};
  std::vector<int> order;
  const int64_t rounds = lengths.empty() ? 1 : std::ranges::max(lengths);
  for (int64_t round = 0; round < rounds; ++round) {
    for (int replica = 0; replica < replicas; ++replica) {
      if (lengths.empty() || round < lengths[replica]) order.push_back(replica);
    }
  }
  return order;
}

}  // namespace actorflow
