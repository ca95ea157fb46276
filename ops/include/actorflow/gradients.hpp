#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// Adds nodes that compute the gradient of the sum of `y` with respect to each of `xs`, by reverse
/// accumulation. The result for an `x` that `y` does not depend on is empty. For a variable, it
/// covers every read. `upstream`, if given, weights the elements of `y`.
std::vector<Output> gradients(const Output& y, const std::vector<Output>& xs,
                              const Output& upstream = {});

/// A gradient that is zero but for some rows, as that of a gather is.
struct SparseRows {
  /// A list of int32 or int64 row numbers. The values of a repeated one add up.
  Output indices;
  /// A row for each index.
  Output values;
};

/// The dense tensor of `row_count` rows that `rows` stands for. A step that asks only for its
/// `sparse_rows_of`, as an optimizer's does, never makes it.
Output densify(const SparseRows& rows, const Output& row_count);
/// Nothing, unless `gradient` came from `densify`. A sum of such gradients is one too.
std::optional<SparseRows> sparse_rows_of(const Output& gradient);

}  // namespace actorflow
