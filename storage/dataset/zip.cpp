#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"
#include "storage/dataset/read_ahead.hpp"

namespace actorflow {
namespace {

constexpr int64_t rows_per_block = 1024;

/// Pulls `count` rows or, having set `failure`, as many as there are. A count of 0 expects the end.
std::vector<Rows> pull(Stream& input, size_t index, int64_t count, std::exception_ptr& failure) {
  std::vector<Rows> parts;
  try {
    require(count > 0 || input.next(1).count == 0,
            "zip: dataset {} has more elements than dataset 0", index);
    for (; count > 0; count -= parts.back().count) {
      Rows rows = input.next(count);
      require(rows.count > 0, "zip: dataset {} has fewer elements than dataset 0", index);
      parts.push_back(std::move(rows));
    }
  } catch (...) {
    failure = std::current_exception();
  }
  return parts;
}

class ZipStream final : public BlockStream {
 public:
  ZipStream(PositionReader position, const std::vector<Stage>& inputs, StreamContext context) {
    const uint64_t outer = context.branch;
    for (const Stage& input : inputs) {
      context.branch = outer * 1'000'003 + inputs_.size() + 1;
      inputs_.push_back(input->open(context, position.take_nested()));
    }
  }

 private:
  std::optional<RowBlock> next_block(InputPosition& after) override {
    RowBlock block{inputs_[0]->next(rows_per_block)};
    for (size_t i = 1; i < inputs_.size(); ++i) {
      const std::vector<Rows> parts = pull(*inputs_[i], i, block.rows.count, block.failure);
      if (parts.empty() && block.failure) return RowBlock{.failure = block.failure};
      if (parts.empty()) continue;
      Rows beside = concatenate(parts);
      if (beside.count < block.rows.count) block.rows = block.rows.slice(0, beside.count);
      std::ranges::move(beside.columns, std::back_inserter(block.rows.columns));
    }
    if (block.rows.count == 0) return std::nullopt;
    if (block.failure) return block;
    for (const auto& input : inputs_) save_nested(input->position(), after);
    return block;
  }

  std::vector<std::unique_ptr<Stream>> inputs_;
};

Components joined_components(const std::vector<Stage>& inputs) {
  Components components;
  for (const Stage& input : inputs)
    components.insert(components.end(), input->components().begin(), input->components().end());
  return components;
}

class ZipStage final : public DatasetStage {
 public:
  explicit ZipStage(const std::vector<Stage>& inputs)
      : DatasetStage{joined_components(inputs), {"zip"}, inputs}, inputs_{inputs} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    return BlockStream::open<ZipStream>(position, inputs_, context);
  }

  Stage distribute(Sharding& sharding) const override {
    const ShardPolicy asked = sharding.policy;
    if ((asked != ShardPolicy::automatic && asked != ShardPolicy::range) || !seekable_count()) {
      return shard_by_data(shared_from_this(), "zip keeps its datasets in step", sharding);
    }
    sharding.policy = ShardPolicy::range;
    std::vector<Stage> shares;
    for (const Stage& input : inputs_) shares.push_back(input->distribute(sharding));
    sharding.policy = asked;
    decide_policy(ShardPolicy::range, "the zipped sources can all seek", sharding);
    return std::make_shared<ZipStage>(shares);
  }

  std::optional<int64_t> seekable_count() const override {
    const std::optional<int64_t> count = inputs_[0]->seekable_count();
    const auto has_as_many = [&](const Stage& input) { return input->seekable_count() == count; };
    return std::all_of(inputs_.begin() + 1, inputs_.end(), has_as_many) ? count : std::nullopt;
  }

 private:
  std::vector<Stage> inputs_;
};

}  // namespace

Dataset Dataset::zip(const std::vector<Dataset>& datasets) {
  require(!datasets.empty(), "zip needs at least one dataset");
  std::vector<Stage> inputs;
  inputs.reserve(datasets.size());
  for (const Dataset& dataset : datasets) inputs.push_back(dataset.stage());
  return Dataset{std::make_shared<ZipStage>(inputs)};
}

}  // namespace actorflow
