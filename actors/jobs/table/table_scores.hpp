#pragma once

#include "actors/jobs/table/label.hpp"

namespace actorflow {

/// The area under the ROC curve, in which a tie counts half. It is exact for up to a million
/// different scores. Beyond that, those within a two-thousandth of their size are tied.
class AucCounter {
 public:
  void add(float score, bool positive);
  /// NaN unless both classes have come.
  double value();

 private:
  struct Tie {
    float score;
    int64_t negatives;
    int64_t positives;
  };
  void merge_ties();

  std::vector<Tie> ties_;
  uint32_t score_mask_ = ~uint32_t{0};
};

/// The metrics that a table's job has, besides those of its loss.
class TableScores {
 public:
  explicit TableScores(const LabelEncoding& label) : label_{label} {}

  static std::vector<std::string_view> names(TableTask task);

  /// The last layer's outputs, and the encoded labels.
  void add(const Tensor& outputs, const Tensor& labels);
  void complete(Metrics& metrics);

 private:
  const LabelEncoding& label_;
  AucCounter auc_;
  double count_ = 0;
  double squared_errors_ = 0;
  double absolute_errors_ = 0;
};

}  // namespace actorflow
