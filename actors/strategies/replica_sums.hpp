// Adding up what the replicas computed. The order of the additions depends on the replicas' numbers
// alone, so the bits of a sum do not depend on where they are made.
#pragma once

#include <actorflow/gradients.hpp>

namespace actorflow {

/// One replica's part of a contribution, or their sum.
struct ReplicaTerm {
  Output values;
  /// Empty unless it is sparse.
  Output rows{};
  DeviceName device{};
};
using ReplicaTerms = std::vector<ReplicaTerm>;

/// The same sparse gradient with each row once, which is less to send. A dense one is unchanged.
ReplicaTerm with_distinct_rows(const ReplicaTerm& term);
/// Times a float64 scalar. A weight of 0 gives zeros, even of the NaNs that an empty batch makes.
ReplicaTerm weighted(const ReplicaTerm& term, const Output& weight);
/// As bfloat16, if it is float32 and not small.
Output narrowed_for_wire(const Output& values);

/// Neighbours that are on one task are added there. With `compress`, the rest travel narrowed.
ReplicaTerm sum_on(const DeviceName& device, const ReplicaTerms& terms, bool compress = false);

/// A quantity to add up, with a term from each replica.
struct Summand {
  ReplicaTerms terms;
  Shape shape;
};

/// For each of `devices`, every sum, with the same bits on each. Each device adds up one piece of a
/// dense quantity and gives it to the others, so it sends and gets under twice the quantity's size.
std::vector<ReplicaTerms> all_reduce(const std::vector<Summand>& summands,
                                     const std::vector<DeviceName>& devices, bool compress);

}  // namespace actorflow
