#pragma once

#include <actorflow/dataset.hpp>

namespace actorflow {

/// Labelled records, in memory or in files. Their batches have the features and then the labels.
struct Examples {
  /// A record for each row.
  static Examples in_memory(Tensors tensors);

  bool is_streamed() const { return held.empty(); }
  /// One pass.
  Dataset batches(int64_t size) const;
  /// Epoch after epoch, each of which ends its last batch.
  Dataset shuffled_batches(int64_t size, int64_t window) const;
  /// These of the records, which must be in memory.
  Examples gather(std::span<const int64_t> rows) const;

  Dataset records;
  int64_t count = 0;
  /// Every record, unless they are streamed.
  Tensors held{};
  /// If it is set, it turns batches of `records` into those that a model takes.
  std::function<Dataset(const Dataset&)> prepare{};
};

/// About the memory of one element, or of one row if the dataset is batched.
int64_t record_bytes(const Dataset& dataset);
/// How many records of an unbatched dataset to look at together, in a pass that checks them.
int64_t scan_batch_size(const Dataset& records);
/// The numbers below `count`, in a random order that is always the same.
std::vector<int64_t> fixed_shuffle(int64_t count);

}  // namespace actorflow
