// The stages that go by an element's number: repeat, take, skip and shard.
#include "schema/fail.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

class RepeatStream final : public Stream {
 public:
  RepeatStream(const DatasetStage& input, StreamContext context, PositionReader position,
               int64_t count)
      : input_{input},
        context_{std::move(context)},
        count_{count == any ? INT64_MAX : count},
        pass_{position.take()},
        pass_gave_any_{position.take() != 0} {
    stream_ = input_.open(context_.in_pass(pass_), position);
  }

  Rows next(int64_t most) override {
    while (pass_ < count_) {
      Rows rows = stream_->next(most);
      pass_gave_any_ = pass_gave_any_ || rows.count > 0;
      if (rows.count > 0 || !pass_gave_any_ || pass_ + 1 == count_) return rows;
      stream_.reset();
      stream_ = input_.open(context_.in_pass(++pass_), {});
      pass_gave_any_ = false;
    }
    return {};
  }

  void save(InputPosition& position) const override {
    position.insert(position.end(), {pass_, pass_gave_any_ ? 1 : 0});
    stream_->save(position);
  }

 private:
  const DatasetStage& input_;
  StreamContext context_;
  int64_t count_;
  int64_t pass_;
  bool pass_gave_any_;
  std::unique_ptr<Stream> stream_;
};

/// The numbers from `first` up to `end`, in steps of `stride`.
struct Selection {
  int64_t first = 0;
  int64_t end = INT64_MAX;
  int64_t stride = 1;
};

class SelectStream final : public Stream {
 public:
  SelectStream(const DatasetStage& input, const StreamContext& context, PositionReader position,
               Selection selection)
      : selection_{selection}, seen_{position.take()}, input_{input.open(context, position)} {}

  Rows next(int64_t most) override {
    const auto [first, end, stride] = selection_;
    const int64_t gap =
        seen_ < first ? first - seen_ : (stride - (seen_ - first) % stride) % stride;
    if (gap >= end - seen_) return {};
    input_->discard(gap);
    seen_ += gap;
    // It stops at an element that it keeps, so that it holds none back.
    const int64_t reach = std::min(most - 1, many_rows / stride) * stride + 1;
    Rows rows = input_->next(std::min(reach, end - seen_));
    seen_ += rows.count;
    if (stride == 1 || rows.count <= 1) return rows;
    std::vector<RowPlace> kept;
    for (int64_t row = 0; row < rows.count; row += stride)
      kept.push_back({0, static_cast<uint32_t>(row)});
    return gather({&rows, 1}, kept);
  }

  void save(InputPosition& position) const override {
    position.push_back(seen_);
    input_->save(position);
  }

 private:
  Selection selection_;
  int64_t seen_;
  std::unique_ptr<Stream> input_;
};

Dataset select(const Dataset& dataset, const std::string& name, Selection selection) {
  const auto open = [selection](const DatasetStage& input, const StreamContext& context,
                                PositionReader position) {
    return std::make_unique<SelectStream>(
        input, selection.stride > 1 ? context.in_common() : context, position, selection);
  };
  const auto distribute = [name, selection](const Stage& input, const Transform& self,
                                            Sharding& sharding) {
    if (!sharding.above_batch) {
      return shard_by_data(self.over(input), name + " counts the records of all workers", sharding);
    }
    Stage share = input->distribute(sharding);
    if (!sharding.epochs) return self.over(share);
    require(name == "take", "cannot distribute a dataset with {} after both repeat and batch",
            name);
    sharding.steps = std::min(sharding.steps.value_or(INT64_MAX), selection.end);
    return share;
  };
  const Meaning meaning{fmt::format("select {} {}", selection.first, selection.stride),
                        selection.end, name != "take"};
  return Dataset{Transform{dataset.components(), meaning, open, distribute}.over(dataset.stage())};
}

int64_t product_of_passes(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  return a == any || b == any || a > INT64_MAX / b ? any : a * b;
}

}  // namespace

Dataset Dataset::repeat(int64_t count) const {
  require(count >= 0 || count == any, "cannot repeat {} times", count);
  const auto open = [count](const DatasetStage& input, const StreamContext& context,
                            PositionReader position) {
    return std::make_unique<RepeatStream>(input, context, position, count);
  };
  const auto distribute = [count](const Stage& input, const Transform& self, Sharding& sharding) {
    Stage share = input->distribute(sharding);
    if (!sharding.moves_repeat) return self.over(share);
    require(!sharding.steps, "cannot distribute a dataset with take between two repeats");
    sharding.epochs = product_of_passes(sharding.epochs.value_or(1), count);
    return share;
  };
  return Dataset{Transform{components(), {"repeat", count}, open, distribute, true}.over(stage_)};
}

Dataset Dataset::take(int64_t count) const {
  require(count >= 0, "cannot take {} elements", count);
  return select(*this, "take", {.end = count});
}

Dataset Dataset::skip(int64_t count) const {
  require(count >= 0, "cannot skip {} elements", count);
  return select(*this, "skip", {.first = count});
}

Dataset Dataset::shard(int64_t count, int64_t index) const {
  require(index >= 0 && index < count, "there is no shard {} of {}: they are counted from 0", index,
          count);
  return select(*this, "shard", {.first = index, .stride = count});
}

}  // namespace actorflow
