// A stored position is its format's version, a seal, and then the numbers of the streams.
#include "storage/dataset/iterator.hpp"

#include "schema/cores.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {
namespace {

constexpr int64_t position_version = 1;

}  // namespace

IteratorSetting IteratorSetting::of(const IteratorOptions& options) {
  require(options.threads >= 0, "cannot read with {} threads", options.threads);
  const int threads = options.threads > 0 ? options.threads : available_cores();
  return {std::make_shared<ThreadPool>(threads - 1)};
}

detail::IteratorState::IteratorState(Stage stage, const IteratorOptions& options,
                                     IteratorSetting setting)
    : stage_{std::move(stage)},
      seed_{options.seed},
      warn_{options.on_warning},
      stop_{options.stop},
      setting_{std::move(setting)} {
  if (!options.position.empty()) {
    PositionReader stored{options.position};
    if (stored.take() != position_version)
      fail(ErrorCode::failed_precondition, "the input position is damaged, or of a newer release");
    const int64_t stored_seal = stored.take();
    position_ = stored.rest();
    if (stored_seal != seal(position_)) {
      fail(ErrorCode::failed_precondition,
           "the input position is of another pipeline or seed, or the files have changed");
    }
  }
  try {
    stream_ =
        stage_->open({setting_.counters.get(), setting_.pool.get(), &warn_, options.stop, seed_},
                     PositionReader{position_});
  } catch (...) {
    throw Error::from_current_exception();
  }
}

int64_t detail::IteratorState::seal(std::span<const int64_t> position) const {
  const auto hash_of = [](std::span<const std::byte> bytes) {
    return hash64({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  };
  const std::array parts{stage_->fingerprint(), seed_, hash_of(std::as_bytes(position))};
  return static_cast<int64_t>(hash_of(std::as_bytes(std::span{parts})));
}

std::optional<Tensors> detail::IteratorState::next() {
  if (failure_) throw Error{*failure_};
  try {
    throw_if_stopped(stop_);
    const auto start = std::chrono::steady_clock::now();
    const Rows rows = stream_->next(1);
    if (setting_.counts_wait) setting_.counters->add_wait(std::chrono::steady_clock::now() - start);
    if (rows.count == 0) return std::nullopt;
    position_.clear();
    stream_->save(position_);
    return rows.element(0);
  } catch (...) {
    failure_ = Error::from_current_exception();
    throw Error{*failure_};
  }
}

InputPosition detail::IteratorState::position() const {
  InputPosition stored = position_;
  stored.insert(stored.begin(), {position_version, seal(position_)});
  return stored;
}

DatasetIterator::DatasetIterator(std::unique_ptr<IteratorState> state) : state_{std::move(state)} {}
DatasetIterator::DatasetIterator(DatasetIterator&& other) noexcept = default;
DatasetIterator& DatasetIterator::operator=(DatasetIterator&& other) noexcept = default;
DatasetIterator::~DatasetIterator() = default;

std::optional<Tensors> DatasetIterator::next() { return state_->next(); }
InputPosition DatasetIterator::position() const { return state_->position(); }
InputStats DatasetIterator::stats() const { return state_->stats(); }

DatasetIterator Dataset::iterator(const IteratorOptions& options) const {
  return DatasetIterator{
      std::make_unique<IteratorState>(stage_, options, IteratorSetting::of(options))};
}

}  // namespace actorflow
