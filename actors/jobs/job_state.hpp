#pragma once

#include <limits>

#include "actors/jobs/job_data.hpp"
#include "actors/jobs/stored_model.hpp"
#include "actors/strategies/share_plan.hpp"

namespace actorflow {

/// What a job keeps in each checkpoint's metadata, beside the session's own state.
struct JobState {
  /// That of a job before its first step.
  JobState(const JobFile& job, const JobData& data, const StoredModel& stored,
           const SharePlan& shares);

  /// Throws unless `metadata` is from a job with the same model and input.
  void restore(const Attrs& metadata, const std::filesystem::path& folder,
               const WarningHandler& warn);
  Attrs to_metadata() const;
  void keep_learning_rate_in(Attrs& metadata) const;

  /// What `Model::load` needs: the graph that predicts, and a table's encoding.
  Attrs for_predicting;
  std::string model;
  std::string input;
  SharePlan shares;
  int64_t batch_size;
  std::string data_digest;
  /// In committed steps.
  int64_t records = 0;
  /// The mean over the current epoch's records or, between epochs, over the last one's.
  double loss = std::numeric_limits<double>::quiet_NaN();
  double best_score = std::numeric_limits<double>::infinity();
  /// What early stopping measures from, so that small gains add up.
  double score_at_last_gain = std::numeric_limits<double>::infinity();
  int64_t validations_without_gain = 0;
  /// From a shell, in place of the schedule.
  std::optional<double> learning_rate;
  /// The job file's, a change of which ends that.
  double usual_rate;
};

}  // namespace actorflow
