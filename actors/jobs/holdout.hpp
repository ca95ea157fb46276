#pragma once

#include "actors/jobs/examples.hpp"

namespace actorflow {

/// Keeps training records back for validation: at random, since files may be sorted by label, but
/// not by the seed, so that runs compare.
class Holdout {
 public:
  explicit Holdout(int64_t wanted) : wanted_{wanted} {}

  /// Streamed records have no numbers, so they are picked by their content. Each must be shown
  /// first, as a row of a batch.
  void consider(const Tensors& batch, int64_t row);
  /// Removes them from `training`. Of streamed records it may take fewer than were wanted, and
  /// even none, since it takes all the copies of a record or none.
  std::optional<Examples> take_from(Examples& training) const;

 private:
  std::optional<Examples> take_by_content(Examples& training) const;

  int64_t wanted_;
  /// How many records have each of the lowest hashes.
  std::map<uint64_t, int64_t> copies_;
};

}  // namespace actorflow
