#pragma once

#include "actors/jobs/table/profile.hpp"

namespace actorflow {

/// Brings one numeric feature near to a mean of 0 and a standard deviation of 1.
struct NumberScale {
  static NumberScale fit(const NumberProfile& profile);

  /// Finite and moderate for any value. NaN, which is missing, gives 0.
  float operator()(double value) const;
  /// The ends of up to `bins` ranges of the scaled values, each with about as many of them. Empty
  /// if there are under three different values.
  std::vector<float> bin_edges(const NumberProfile& profile, int64_t bins) const;

  /// If it is not 0, a value first becomes asinh(value / unit), which is a logarithm for large
  /// ones.
  double unit = 0;
  double center = 0;
  double spread = 1;
  /// Whether the model has an input that says if the value was missing.
  bool marks_missing = false;
};

}  // namespace actorflow
