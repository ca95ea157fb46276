#include "schema/fail.hpp"
#include "schema/stack.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

struct Batching {
  /// How many of the first `steps` global batches' records are this replica's, if they are dealt
  /// out in turn. So every step has `size` in all, whether or not that divides.
  int64_t records_before(int64_t steps) const {
    return steps * (size / replicas) +
           (steps * (size % replicas) + replicas - 1 - replica) / replicas;
  }

  int64_t size = 0;
  bool drop_remainder = false;
  bool pads = false;
  /// For each component; one with no value is zeros.
  Tensors padding{};
  Components components{};
  int replicas = 1;
  int replica = 0;
};

class BatchStream final : public Stream {
 public:
  BatchStream(const DatasetStage& input, const StreamContext& context, PositionReader position,
              Batching batching)
      : batching_{std::move(batching)}, steps_{position.take()} {
    input_ = input.open(context, position);
  }

  Rows next(int64_t /*most*/) override {
    const int64_t turn = steps_ % batching_.replicas;
    const int64_t wanted = batching_.records_before(turn + 1) - batching_.records_before(turn);
    if (wanted == 0) {
      ++steps_;
      return Rows::of_element(empty_batch(batching_.components));
    }
    const std::vector<Rows> parts = input_->next_exactly(wanted);
    if (parts.empty()) return {};
    Rows rows = concatenate(parts);
    if (rows.count < wanted && batching_.drop_remainder) return {};
    ++steps_;
    Tensors batch;
    for (Column& column : rows.columns) batch.push_back(stack(std::move(column), batch.size()));
    return Rows::of_element(std::move(batch));
  }

  void save(InputPosition& position) const override {
    position.push_back(steps_);
    input_->save(position);
  }

 private:
  Tensor stack(Column column, size_t index) const {
    if (column.stacked.has_value()) {
      // A kernel's last bits may depend on alignment, which must not depend on how rows came.
      const bool is_aligned = reinterpret_cast<uintptr_t>(column.stacked.data()) % 64 == 0;
      return is_aligned || column.stacked.dtype() == DType::string ? std::move(column.stacked)
                                                                   : column.stacked.clone();
    }
    const Tensor& first = column.items[0];
    for (const Tensor& item : column.items) {
      if (item.shape() == first.shape()) continue;
      const bool can_pad = item.shape().rank() == first.shape().rank();
      if (batching_.pads && can_pad) continue;
      fail(ErrorCode::invalid_argument, "batch: {} is {} in one element, and {} in another{}",
           describe_component(batching_.components, index), first.shape(), item.shape(),
           can_pad ? ": use padded_batch" : "");
    }
    return stack_padded({first.dtype(), Shape::of_rank(first.shape().rank())}, column.items,
                        nullptr, batching_.padding[index]);
  }

  Batching batching_;
  int64_t steps_;
  std::unique_ptr<Stream> input_;
};

Stage batched(const Stage& input, const Batching& batching) {
  const auto open = [batching](const DatasetStage& below, const StreamContext& context,
                               PositionReader position) {
    return std::make_unique<BatchStream>(below, context, position, batching);
  };
  const auto distribute = [batching](const Stage& below, const Transform& self,
                                     Sharding& sharding) {
    if (!std::exchange(sharding.above_batch, false))
      return shard_by_data(self.over(below), "an earlier batch joins neighbouring records",
                           sharding);
    Batching share = batching;
    share.replicas = sharding.replicas;
    share.replica = sharding.replica;
    // Outside it, a repeat would have the same remainder dropped in every epoch.
    const bool moved =
        std::exchange(sharding.moves_repeat, sharding.moves_repeat && !batching.drop_remainder);
    const Stage records = below->distribute(sharding);
    sharding.moves_repeat = moved;
    return batched(records, share);
  };
  return Transform{batching.components, {"batch", batching.size}, open, distribute}.over(input);
}

Dataset batched(const Dataset& input, Batching batching) {
  require(batching.size > 0, "the batch size must be at least 1, not {}", batching.size);
  batching.components = input.components();
  if (batching.padding.empty()) batching.padding.resize(batching.components.size());
  require(batching.padding.size() == batching.components.size(),
          "padded_batch has {} padding values for {} components", batching.padding.size(),
          batching.components.size());
  for (size_t i = 0; i < batching.components.size(); ++i) {
    TensorType& type = batching.components[i].type;
    const Tensor& padding = batching.padding[i];
    require(!padding.has_value() || TensorType{type.dtype, {}}.accepts(padding),
            "the padding of {} must be a {} scalar, not {} {}",
            describe_component(batching.components, i), type.dtype, padding.dtype(),
            padding.shape());
    type.shape = Shape{any}.followed_by(type.shape);
  }
  return Dataset{batched(input.stage(), batching)};
}

}  // namespace

Dataset Dataset::batch(int64_t size, const DatasetBatching& options) const {
  return batched(*this, {size, options.drop_remainder});
}

Dataset Dataset::padded_batch(int64_t size, const Tensors& padding,
                              const DatasetBatching& options) const {
  return batched(*this, {size, options.drop_remainder, true, padding});
}

}  // namespace actorflow
