#include "storage/dataset/shuffle.hpp"

#include "schema/fail.hpp"
#include "schema/hash.hpp"
#include "storage/dataset/stage.hpp"

namespace actorflow {
namespace {

/// A window's rows stay where they are, and are copied once, in their new order, as they go out.
class ShuffleStream final : public Stream {
 public:
  ShuffleStream(const DatasetStage& input, const StreamContext& context, PositionReader position,
                int64_t window, uint64_t key)
      : window_{window}, key_{key}, windows_read_{position.take()} {
    const int64_t given = position.take();
    input_ = input.open(context, position);
    if (given > 0) read_window();
    given_ = std::min(given, std::ssize(order_));
  }

  Rows next(int64_t most) override {
    if (is_spent()) read_window();
    if (order_.empty()) return {};
    const int64_t count = std::min(most, std::ssize(order_) - given_);
    given_ += count;
    return gather(parts_, std::span{order_}.subspan(given_ - count, count));
  }

  void save(InputPosition& position) const override {
    if (is_spent()) {
      position.insert(position.end(), {windows_read_, 0});
      return input_->save(position);
    }
    position.insert(position.end(), {windows_read_ - 1, given_});
    position.insert(position.end(), before_.begin(), before_.end());
  }

 private:
  bool is_spent() const { return given_ == std::ssize(order_); }

  void read_window() {
    parts_.clear();
    order_.clear();
    given_ = 0;
    before_ = input_->position();
    parts_ = input_->next_exactly(window_);
    for (uint32_t part = 0; part < parts_.size(); ++part) {
      for (uint32_t row = 0; row < parts_[part].count; ++row) order_.push_back({part, row});
    }
    shuffle_in_place(order_, {key_, static_cast<uint64_t>(windows_read_++)});
  }

  int64_t window_;
  uint64_t key_;
  int64_t windows_read_;
  std::unique_ptr<Stream> input_;
  InputPosition before_;
  std::vector<Rows> parts_;
  std::vector<RowPlace> order_;
  int64_t given_ = 0;
};

}  // namespace

Dataset Dataset::shuffle(int64_t window, const DatasetShuffle& options) const {
  require(window > 0, "shuffle needs a window of at least 1, not {}", window);
  // The depth tells apart the shuffles of one pipeline.
  const auto open = [window, options, depth = stage_->depth()](const DatasetStage& input,
                                                               const StreamContext& context,
                                                               PositionReader position) {
    const uint64_t epoch = options.each_epoch ? context.epoch : 0;
    // With a seed of its own, it is the same shuffle wherever it stands.
    const uint64_t key =
        hash64(options.seed ? fmt::format("{}:{}", *options.seed, epoch)
                            : fmt::format("{}:{}:{}:{}:{}", context.seed, epoch,
                                          context.replica.value_or(0), context.branch, depth));
    return std::make_unique<ShuffleStream>(input, context, position, window, key);
  };
  const std::string meaning = fmt::format("shuffle {} {} {} {}", window, options.each_epoch,
                                          options.seed.has_value(), options.seed.value_or(0));
  return Dataset{Transform{components(), {meaning, 0, true}, open}.over(stage_)};
}

}  // namespace actorflow
