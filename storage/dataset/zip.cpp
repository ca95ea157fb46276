#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

class ZipStream final : public Stream {
 public:
  ZipStream(const std::vector<Stage>& inputs, const StreamContext& context,
            PositionReader position) {
    for (const Stage& input : inputs)
      inputs_.push_back(input->open(context, position.take_nested()));
  }

  Rows next(int64_t most) override {
    Rows rows = inputs_[0]->next(most);
    for (size_t i = 1; i < inputs_.size(); ++i) {
      const std::vector<Rows> parts = inputs_[i]->next_exactly(std::max<int64_t>(rows.count, 1));
      Rows beside = parts.empty() ? Rows{} : concatenate(parts);
      require(beside.count == rows.count, "zip: dataset {} has {} elements than dataset 0", i,
              beside.count < rows.count ? "fewer" : "more");
      std::ranges::move(beside.columns, std::back_inserter(rows.columns));
    }
    return rows;
  }

  void save(InputPosition& position) const override {
    for (const auto& input : inputs_) save_nested(input->position(), position);
  }

 private:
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
      : DatasetStage{joined_components(inputs), "zip", inputs}, inputs_{inputs} {}

  std::unique_ptr<Stream> open(const StreamContext& context,
                               PositionReader position) const override {
    return std::make_unique<ZipStream>(inputs_, context, position);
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
