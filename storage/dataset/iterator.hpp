#pragma once

#include "storage/dataset/stage.hpp"

namespace actorflow {

/// What several iterators may have in common, one after another or at once.
struct IteratorSetting {
  static IteratorSetting of(const IteratorOptions& options);

  std::shared_ptr<ThreadPool> pool;
  std::shared_ptr<InputCounters> counters = std::make_shared<InputCounters>();
  /// False if the consumer is not the one that calls `next`.
  bool counts_wait = true;
};

/// The inside of a `DatasetIterator`, whose header gives the contracts.
class detail::IteratorState {
 public:
  IteratorState(Stage stage, const IteratorOptions& options, IteratorSetting setting);

  std::optional<Tensors> next();
  InputPosition position() const;
  InputStats stats() const { return setting_.counters->read(); }

 private:
  int64_t seal(std::span<const int64_t> position) const;

  Stage stage_;
  uint64_t seed_;
  WarningHandler warn_;
  std::stop_token stop_;
  IteratorSetting setting_;
  std::unique_ptr<Stream> stream_;
  /// It is kept up to date, since a stream that has failed has none.
  InputPosition position_;
  std::optional<Error> failure_;
};

using detail::IteratorState;

}  // namespace actorflow
