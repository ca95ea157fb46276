// A run of a dataset's elements, kept by component. Stages pass these, and not single elements,
// so that a record costs no allocation on its way from a file into a batch.
#pragma once

#include <actorflow/dataset.hpp>

namespace actorflow {

/// One component of some elements: stacked along a first axis, or else a tensor for each.
struct Column {
  Tensor stacked{};
  Tensors items{};

  /// Shares its memory.
  Tensor at(int64_t row) const;
};

struct Rows {
  static Rows of_element(Tensors element);
  /// From components that are all stacked.
  static Rows of_stacked(int64_t count, Tensors stacked);

  Tensors element(int64_t row) const;
  /// Shares their memory.
  Rows slice(int64_t begin, int64_t end) const;

  int64_t count = 0;
  std::vector<Column> columns{};
};

/// A row of one of several `Rows`.
struct RowPlace {
  uint32_t part;
  uint32_t row;
};

/// These rows of `parts`, in this order. There must be at least one part.
Rows gather(std::span<const Rows> parts, std::span<const RowPlace> places);
/// There must be at least one.
Rows concatenate(std::span<const Rows> parts);

}  // namespace actorflow
