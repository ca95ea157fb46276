#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "schema/tensor_bytes.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

constexpr int64_t longest_cycle = 4096;

struct Interleaving {
  std::function<Dataset(const Tensors&)> open;
  int64_t cycle = 1;
  int64_t block = 1;
  /// Those of the first inner dataset.
  Components components{};
};

bool fits(const Components& found, const Components& declared) {
  return std::ranges::equal(found, declared, [](const Component& a, const Component& b) {
    return a.type.dtype == b.type.dtype && b.type.shape.merge(a.type.shape) == a.type.shape;
  });
}

class InterleaveStream final : public Stream {
 public:
  InterleaveStream(const DatasetStage& input, StreamContext context, PositionReader position,
                   Interleaving how)
      : context_{std::move(context)},
        how_{std::move(how)},
        turn_{position.take()},
        given_in_turn_{position.take()},
        opened_{position.take()},
        input_{input.open(context_, position.take_nested())},
        slots_(how_.cycle) {
    while (!position.empty()) {
      Slot& slot = slots_.at(position.take());
      slot.number = position.take();
      const PositionReader before = position.take_nested();
      slot.before = before.rest();
      const Rows element = input.open(context_, before)->next(1);
      const auto fingerprint = static_cast<uint64_t>(position.take());
      if (element.count > 0) slot.stage = how_.open(element.element(0)).stage();
      if (!slot.stage || slot.stage->fingerprint() != fingerprint) {
        fail(ErrorCode::failed_precondition,
             "the input position is of another pipeline: a dataset of its interleave has changed");
      }
      start(slot, position.take_nested());
    }
  }

  Rows next(int64_t most) override {
    // After a whole round in which no slot could be filled, nothing is left.
    for (int64_t idle = 0; idle < how_.cycle; next_turn()) {
      Slot& slot = slots_[turn_];
      if (!slot.stream && !fill(slot)) {
        ++idle;
        continue;
      }
      idle = 0;
      Rows rows = slot.stream->next(std::min(most, how_.block - given_in_turn_));
      if (rows.count == 0) {
        slot.stream.reset();
        continue;
      }
      given_in_turn_ += rows.count;
      if (given_in_turn_ == how_.block) next_turn();
      return rows;
    }
    return {};
  }

  void save(InputPosition& position) const override {
    position.insert(position.end(), {turn_, given_in_turn_, opened_});
    save_nested(input_->position(), position);
    for (int64_t i = 0; i < how_.cycle; ++i) {
      const Slot& slot = slots_[i];
      if (!slot.stream) continue;
      position.insert(position.end(), {i, slot.number});
      save_nested(slot.before, position);
      position.push_back(static_cast<int64_t>(slot.stage->fingerprint()));
      save_nested(slot.stream->position(), position);
    }
  }

 private:
  struct Slot {
    /// Of the element that it was made from.
    int64_t number = 0;
    InputPosition before;
    Stage stage;
    std::unique_ptr<Stream> stream;
  };

  void next_turn() {
    turn_ = (turn_ + 1) % how_.cycle;
    given_in_turn_ = 0;
  }

  bool fill(Slot& slot) {
    if (input_ended_) return false;
    slot.before = input_->position();
    const Rows element = input_->next(1);
    input_ended_ = element.count == 0;
    if (input_ended_) return false;
    slot.number = opened_++;
    slot.stage = how_.open(element.element(0)).stage();
    require(fits(slot.stage->components(), how_.components),
            "interleave: the dataset for {} has other components than the first one",
            element.element(0)[0].to_string());
    start(slot, {});
    return true;
  }

  void start(Slot& slot, PositionReader position) const {
    slot.stream = slot.stage->open(context_.in_pass(slot.number), position);
  }

  StreamContext context_;
  Interleaving how_;
  int64_t turn_;
  int64_t given_in_turn_;
  int64_t opened_;
  std::unique_ptr<Stream> input_;
  bool input_ended_ = false;
  std::vector<Slot> slots_;
};

Stage interleaved(const Stage& input, const Interleaving& how);

Stage in_common(const Stage& stage) {
  const auto open = [](const DatasetStage& input, const StreamContext& context,
                       PositionReader position) {
    return input.open(context.in_common(), position);
  };
  return Transform{stage->components(), {"in common"}, open}.over(stage);
}

/// The worst decision for the inner datasets of the first `count` elements, or the first error.
ShardDecision try_inner(const Stage& input, const Interleaving& how, size_t count,
                        const Sharding& inner) {
  std::optional<ShardDecision> worst;
  DatasetIterator elements =
      Dataset{input}.take(static_cast<int64_t>(count)).iterator({.threads = 1});
  while (const std::optional<Tensors> element = elements.next()) {
    Sharding trial = inner;
    try {
      how.open(*element).stage()->distribute(trial);
    } catch (const Error& error) {
      throw error.at("the interleave is sharded within each of its datasets");
    }
    if (!worst || (worst->warning.empty() && !trial.decision.warning.empty()))
      worst = trial.decision;
  }
  ShardDecision decision = worst.value_or(ShardDecision{});
  decision.reason = "the interleave is sharded within each of its datasets: " + decision.reason;
  return decision;
}

/// Every replica opens every inner dataset, and reads its own share of it.
Stage shard_inside(const Stage& input, Interleaving how, Sharding& sharding) {
  const Sharding inner{sharding.replicas, sharding.replica, sharding.policy, false, false};
  sharding.policy = ShardPolicy::off;
  const Stage whole = input->distribute(sharding);
  const FileSizes* files = input->listed_files();
  sharding.decision = try_inner(
      whole, how, files != nullptr && inner.replica == 0 ? files->bytes.size() : 1, inner);
  how.open = [open = how.open, inner](const Tensors& element) {
    // The first replicas' shares are the longer ones, so each takes its turn at being first.
    const uint64_t turn = hash64(TensorBytes{element[0]}.view()) % inner.replicas;
    Sharding share = inner;
    share.replica = static_cast<int>((inner.replica + turn) % inner.replicas);
    return Dataset{open(element).stage()->distribute(share)};
  };
  return interleaved(in_common(whole), how);
}

Stage shard_outside(const Stage& input, const Interleaving& how, Sharding& sharding) {
  const ShardPolicy asked = std::exchange(sharding.policy, ShardPolicy::file);
  const Stage share = input->distribute(sharding);
  sharding.policy = asked;
  decide_for_files(*input->listed_files(), {}, sharding);
  return interleaved(share, how);
}

Stage interleaved(const Stage& input, const Interleaving& how) {
  const auto open = [how](const DatasetStage& below, const StreamContext& context,
                          PositionReader position) {
    return std::make_unique<InterleaveStream>(below, context, position, how);
  };
  const auto distribute = [how](const Stage& below, const Transform&, Sharding& sharding) {
    require_batched(sharding);
    const FileSizes* files = below->listed_files();
    const bool by_file = files != nullptr && (sharding.policy == ShardPolicy::file ||
                                              (sharding.policy == ShardPolicy::automatic &&
                                               shards_evenly_by_file(*files, sharding.replicas)));
    return by_file ? shard_outside(below, how, sharding) : shard_inside(below, how, sharding);
  };
  const Meaning meaning{fmt::format("interleave {} {}", how.cycle, how.block), 0, true};
  return Transform{how.components, meaning, open, distribute}.over(input);
}

}  // namespace

Dataset Dataset::interleave(std::function<Dataset(const Tensors&)> open, int64_t cycle,
                            int64_t block) const {
  require(open != nullptr, "interleave needs a function");
  require(cycle > 0 && cycle <= longest_cycle, "interleave's cycle must be from 1 to {}, not {}",
          longest_cycle, cycle);
  require(block > 0, "interleave's block must be at least 1, not {}", block);
  const std::optional<Tensors> first = iterator({.threads = 1}).next();
  require(first.has_value(), "cannot interleave a dataset that has no elements");
  Components components = open(*first).components();
  return Dataset{interleaved(stage_, {std::move(open), cycle, block, std::move(components)})};
}

}  // namespace actorflow
