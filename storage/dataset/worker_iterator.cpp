// Stepping replicas together. A worker's position is, for each replica, a nested list of: its
// number, the epoch, the steps in all, the steps in this epoch, and its iterator's position.
#include <numeric>

#include "schema/fail.hpp"
#include "storage/dataset/distribution.hpp"
#include "storage/dataset/iterator.hpp"
#include "storage/dataset/policies.hpp"

namespace actorflow {
namespace {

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
  return Transform{stage->components(), fmt::format("epoch {}", epoch), open}.over(stage);
}

}  // namespace

class detail::WorkerState {
 public:
  WorkerState(std::shared_ptr<const Distribution> distribution, WorkerOptions options)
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
      const InputPosition position = stored.empty() ? stored : restore(stored, replica);
      const auto [entry, is_new] = readers_.emplace(replica, Reader{{pool}});
      require(is_new, "replica {} is listed twice", replica);
      open(replica, entry->second, position);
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
    std::unique_ptr<IteratorState> iterator{};
  };
  struct Progress {
    int64_t epoch = 0;
    int64_t steps = 0;
    int64_t steps_in_epoch = 0;

    bool operator==(const Progress&) const = default;
  };

  InputPosition restore(const InputPosition& stored, int replica) {
    for (PositionReader entries{stored}; !entries.empty();) {
      PositionReader entry = entries.take_nested();
      if (entry.take() != replica) continue;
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
      entry.insert(entry.begin(),
                   {replica, progress_.epoch, progress_.steps, progress_.steps_in_epoch});
      save_nested(entry, position_);
    }
  }

  void open(int replica, Reader& reader, const InputPosition& position) const {
    IteratorOptions options = options_.iterator;
    options.position = position;
    const Stage& stage = distribution_->stage_of(replica);
    reader.iterator.reset();
    reader.iterator = std::make_unique<IteratorState>(
        distribution_->epochs ? in_epoch(stage, progress_.epoch) : stage, options, reader.setting);
  }

  int64_t sum(int64_t own) const {
    return options_.sum_over_workers ? options_.sum_over_workers(own) : own;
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
  std::optional<Error> failure_;
};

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
