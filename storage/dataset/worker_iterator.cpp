// Stepping replicas together. A worker's position is, for each replica, a nested list of: its
// number, its seed, the epoch, the steps in all, the steps in this epoch, and its iterator's
// position.
#include <numeric>

#include "schema/fail.hpp"
#include "storage/dataset/distribution.hpp"
#include "storage/dataset/iterator.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

/// What a worker that has failed adds to the sum, so that the others do not wait for it.
constexpr int64_t failure_signal = -(int64_t{1} << 46);

int64_t records_in(const Tensors& batch) {
  for (const Tensor& tensor : batch) {
    require(tensor.shape().rank() > 0 && tensor.shape()[0] == batch[0].shape()[0],
            "each tensor of a distributed batch needs a row for each record, but one is {} and "
            "another {}",
            batch[0].shape(), tensor.shape());
  }
  return batch[0].shape()[0];
}

/// One pass of the `repeat` that was taken out of a pipeline.
Stage in_epoch(const Stage& stage, int64_t epoch) {
  const auto open = [epoch](const DatasetStage& input, const StreamContext& context,
                            PositionReader position) {
    return input.open(context.in_pass(epoch), position);
  };
  return Transform{stage->components(), {fmt::format("epoch {}", epoch)}, open}.over(stage);
}

}  // namespace

class detail::WorkerState {
 public:
  /// Without `shared`, each replica has counters of its own.
  WorkerState(std::shared_ptr<const Distribution> distribution, WorkerOptions options,
              const std::optional<IteratorSetting>& shared = {})
      : distribution_{std::move(distribution)}, options_{std::move(options)} {
    const size_t all = distribution_->epoch_of_replica.size();
    if (options_.replicas.empty()) {
      options_.replicas.resize(all);
      std::iota(options_.replicas.begin(), options_.replicas.end(), 0);
    }
    require(options_.sum_over_workers || options_.replicas.size() == all,
            "a worker that reads {} of {} replicas needs sum_over_workers",
            options_.replicas.size(), all);
    const InputPosition stored = std::exchange(options_.iterator.position, {});
    const auto pool = IteratorSetting::of(options_.iterator).pool;
    for (const int replica : options_.replicas) {
      Reader reader{shared.value_or(IteratorSetting{pool}), options_.iterator.seed};
      open(replica, reader, stored.empty() ? stored : restore(stored, replica, reader));
      require(readers_.emplace(replica, std::move(reader)).second, "replica {} is listed twice",
              replica);
    }
    remember_position();
  }

  std::optional<std::vector<DeviceBatch>> next() {
    if (failure_) throw Error{*failure_};
    try {
      std::optional<std::vector<DeviceBatch>> step = read_step();
      if (step) remember_position();
      return step;
    } catch (...) {
      failure_ = Error::from_current_exception();
      if (!is_summing_ && failure_->code() != ErrorCode::cancelled) tell_others();
      throw Error{*failure_};
    }
  }

  int64_t epoch() const { return progress_.epoch; }
  const InputPosition& position() const { return position_; }

  std::map<int, InputStats> stats() const {
    std::map<int, InputStats> stats;
    for (const auto& [replica, reader] : readers_) stats[replica] = reader.setting.counters->read();
    return stats;
  }

 private:
  struct Reader {
    IteratorSetting setting;
    uint64_t seed = 0;
    std::unique_ptr<IteratorState> iterator{};
  };
  struct Progress {
    int64_t epoch = 0;
    int64_t steps = 0;
    int64_t steps_in_epoch = 0;

    bool operator==(const Progress&) const = default;
  };

  InputPosition restore(const InputPosition& stored, int replica, Reader& reader) {
    for (PositionReader entries{stored}; !entries.empty();) {
      PositionReader entry = entries.take_nested();
      if (entry.take() != replica) continue;
      reader.seed = static_cast<uint64_t>(entry.take());
      const Progress progress{entry.take(), entry.take(), entry.take()};
      require(readers_.empty() || progress == progress_,
              "the replicas' input positions are of different steps: {} and {}", progress_.steps,
              progress.steps);
      progress_ = progress;
      return entry.rest();
    }
    fail(ErrorCode::failed_precondition, "the input position has nothing for replica {}", replica);
  }

  void remember_position() {
    position_.clear();
    for (const auto& [replica, reader] : readers_) {
      InputPosition entry = reader.iterator->position();
      entry.insert(entry.begin(), {replica, static_cast<int64_t>(reader.seed), progress_.epoch,
                                   progress_.steps, progress_.steps_in_epoch});
      save_nested(entry, position_);
    }
  }

  void open(int replica, Reader& reader, const InputPosition& position) const {
    IteratorOptions options = options_.iterator;
    options.seed = reader.seed;
    options.position = position;
    const Stage& stage = distribution_->stage_of(replica);
    reader.iterator.reset();
    reader.iterator = std::make_unique<IteratorState>(
        distribution_->epochs ? in_epoch(stage, progress_.epoch) : stage, options, reader.setting);
  }

  int64_t sum(int64_t own) {
    is_summing_ = true;
    const int64_t total = options_.sum_over_workers ? options_.sum_over_workers(own) : own;
    if (total < 0) fail(ErrorCode::unavailable, "another worker has failed to read its input");
    is_summing_ = false;
    return total;
  }

  /// A failure of the sum itself matters less than the one that is being reported.
  void tell_others() noexcept try { sum(failure_signal); } catch (...) {
  }

  bool has_epoch(int64_t epoch) const {
    return distribution_->epochs == any || epoch < distribution_->epochs.value_or(1);
  }

  std::optional<std::vector<DeviceBatch>> read_step() {
    while (!ended_ && has_epoch(progress_.epoch) &&
           progress_.steps < distribution_->steps.value_or(INT64_MAX)) {
      std::vector<DeviceBatch> batches;
      int64_t going = 0;
      for (auto& [replica, reader] : readers_) going += read(replica, reader, batches) ? 1 : 0;
      int64_t records = 0;
      for (const DeviceBatch& batch : batches) records += batch.records;
      if (const int64_t total = sum(records); total > 0) {
        for (DeviceBatch& batch : batches)
          batch.weight = static_cast<double>(batch.records) / static_cast<double>(total);
        ++progress_.steps;
        ++progress_.steps_in_epoch;
        return batches;
      }
      // Where the batch is smaller than the replicas, it may not have been a going one's turn.
      if (sum(going) == 0) end_epoch();
    }
    return std::nullopt;
  }

  void end_epoch() {
    ended_ = progress_.steps_in_epoch == 0 || !has_epoch(progress_.epoch + 1);
    if (ended_) return;
    ++progress_.epoch;
    progress_.steps_in_epoch = 0;
    for (auto& [replica, reader] : readers_) open(replica, reader, {});
  }

  /// Appends a batch for each device. Returns whether the replica had an element left.
  bool read(int replica, Reader& reader, std::vector<DeviceBatch>& batches) const {
    const int devices = distribution_->devices;
    bool is_going = false;
    const auto next_batch = [&] {
      std::optional<Tensors> element = reader.iterator->next();
      is_going = is_going || element;
      return element ? *std::move(element)
                     : empty_batch(distribution_->stage_of(replica)->components());
    };
    const Tensors whole = distribution_->splits_batches ? next_batch() : Tensors{};
    for (int device = 0; device < devices; ++device) {
      Tensors values = whole.empty() ? next_batch() : part_of(whole, device, devices);
      const int64_t records = records_in(values);
      batches.push_back({replica, device, std::move(values), records});
    }
    return is_going;
  }

  static Tensors part_of(const Tensors& batch, int device, int devices) {
    const int64_t records = records_in(batch);
    Tensors part;
    for (const Tensor& tensor : batch) {
      part.push_back(tensor.rows(range_start(records, device, devices),
                                 range_start(records, device + 1, devices)));
    }
    return part;
  }

  std::shared_ptr<const Distribution> distribution_;
  WorkerOptions options_;
  std::map<int, Reader> readers_;
  Progress progress_;
  InputPosition position_;
  bool ended_ = false;
  bool is_summing_ = false;
  std::optional<Error> failure_;
};

namespace {

class WorkerStream final : public Stream {
 public:
  WorkerStream(std::shared_ptr<const Distribution> distribution, WorkerOptions options,
               const StreamContext& context)
      : worker_{std::move(distribution), std::move(options),
                // It does not own them.
                IteratorSetting{{std::shared_ptr<void>{}, context.pool},
                                {std::shared_ptr<void>{}, context.counters},
                                false}} {}

  Rows next(int64_t /*most*/) override {
    const std::optional<std::vector<DeviceBatch>> step = worker_.next();
    if (!step) return {};
    Tensors element;
    for (const DeviceBatch& batch : *step) {
      element.insert(element.end(), batch.values.begin(), batch.values.end());
      element.push_back(Tensor::scalar(static_cast<float>(batch.weight)));
    }
    return Rows::of_element(std::move(element));
  }

  void save(InputPosition& position) const override {
    position.insert(position.end(), worker_.position().begin(), worker_.position().end());
  }

 private:
  detail::WorkerState worker_;
};

}  // namespace

Dataset DistributedDataset::for_worker(const std::vector<int>& replicas,
                                       const WorkerSum& sum_over_workers) const {
  const Stage& first = state_->stage_of(replicas.empty() ? 0 : replicas[0]);
  const size_t devices =
      (replicas.empty() ? state_->epoch_of_replica.size() : replicas.size()) * state_->devices;
  Components components;
  for (size_t device = 0; device < devices; ++device) {
    for (Component component : first->components()) {
      if (component.type.shape.has_rank()) component.type.shape.set(0, any);
      components.push_back(std::move(component));
    }
    components.push_back({"weight", {DType::float32, {}}});
  }
  const auto open = [distribution = state_, replicas, sum_over_workers](
                        const DatasetStage&, const StreamContext& context,
                        PositionReader position) {
    const IteratorOptions reading{context.seed, 1, position.rest(), context.stop, *context.warn};
    return std::make_unique<WorkerStream>(
        distribution, WorkerOptions{reading, replicas, sum_over_workers}, context);
  };
  const auto refuse = [](const Stage&, const Transform&, Sharding&) -> Stage {
    fail(ErrorCode::invalid_argument, "the dataset is distributed already");
  };
  return Dataset{Transform{components, {"worker"}, open, refuse}.over(first)};
}

WorkerIterator::WorkerIterator(std::unique_ptr<detail::WorkerState> state)
    : state_{std::move(state)} {}
WorkerIterator::WorkerIterator(WorkerIterator&& other) noexcept = default;
WorkerIterator& WorkerIterator::operator=(WorkerIterator&& other) noexcept = default;
WorkerIterator::~WorkerIterator() = default;

std::optional<std::vector<DeviceBatch>> WorkerIterator::next() { return state_->next(); }
int64_t WorkerIterator::epoch() const { return state_->epoch(); }
InputPosition WorkerIterator::position() const { return state_->position(); }
std::map<int, InputStats> WorkerIterator::stats() const { return state_->stats(); }

WorkerIterator DistributedDataset::iterator(const WorkerOptions& options) const {
  return WorkerIterator{std::make_unique<detail::WorkerState>(state_, options)};
}

}  // namespace actorflow
