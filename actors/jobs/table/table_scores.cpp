#include "actors/jobs/table/table_scores.hpp"

#include <bit>
#include <cmath>

namespace actorflow {
namespace {

constexpr size_t most_exact_scores = size_t{1} << 20;
/// Leaves at most `most_exact_scores` different floats.
constexpr uint32_t coarse_mask = ~uint32_t{0} << 12;

}  // namespace

void AucCounter::add(float score, bool positive) {
  ties_.push_back({std::isnan(score) ? 0 : score, positive ? 0 : 1, positive ? 1 : 0});
  if (ties_.size() < 2 * most_exact_scores) return;
  merge_ties();
  if (ties_.size() <= most_exact_scores) return;
  score_mask_ = coarse_mask;
  merge_ties();
}

void AucCounter::merge_ties() {
  for (Tie& tie : ties_)
    tie.score = std::bit_cast<float>(std::bit_cast<uint32_t>(tie.score) & score_mask_);
  std::sort(ties_.begin(), ties_.end(),
            [](const Tie& a, const Tie& b) { return a.score < b.score; });
  size_t kept = 0;
  for (const Tie& tie : ties_) {
    if (kept > 0 && ties_[kept - 1].score == tie.score) {
      ties_[kept - 1].negatives += tie.negatives;
      ties_[kept - 1].positives += tie.positives;
    } else {
      ties_[kept++] = tie;
    }
  }
  ties_.resize(kept);
}

double AucCounter::value() {
  merge_ties();
  double negatives = 0;
  double positives = 0;
  double ordered_pairs = 0;
  for (const Tie& tie : ties_) {
    const auto tied_negatives = static_cast<double>(tie.negatives);
    ordered_pairs += static_cast<double>(tie.positives) * (negatives + tied_negatives / 2);
    negatives += tied_negatives;
    positives += static_cast<double>(tie.positives);
  }
  return negatives * positives > 0 ? ordered_pairs / (negatives * positives) : NAN;
}

std::vector<std::string_view> TableScores::names(TableTask task) {
  if (task == TableTask::regression) return {"loss", "rmse", "mae"};
  if (task == TableTask::binary) return {"loss", "log_loss", "accuracy", "auc"};
  return {"loss", "log_loss", "accuracy"};
}

void TableScores::add(const Tensor& outputs, const Tensor& labels) {
  if (label_.task == TableTask::multiclass) return;
  const auto predicted = outputs.values<float>();
  const auto actual = labels.values<float>();
  for (size_t row = 0; row < actual.size(); ++row) {
    if (label_.task == TableTask::binary) {
      auc_.add(predicted[row], actual[row] == 1);
      continue;
    }
    const double error = double{predicted[row]} - actual[row];
    squared_errors_ += error * error;
    absolute_errors_ += std::abs(error);
    ++count_;
  }
}

void TableScores::complete(Metrics& metrics) {
  if (label_.task == TableTask::regression) {
    metrics["rmse"] = label_.spread * std::sqrt(squared_errors_ / count_);
    metrics["mae"] = label_.spread * (absolute_errors_ / count_);
    return;
  }
  metrics["log_loss"] = metrics.at("loss");
  if (label_.task == TableTask::binary) metrics["auc"] = auc_.value();
}

}  // namespace actorflow
