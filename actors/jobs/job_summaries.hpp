#pragma once

#include <actorflow/event_writer.hpp>

#include "actors/jobs/job_data.hpp"

namespace actorflow {

/// A job's event files, in the runs "train" and "validation" under its folder. Training does not
/// depend on them, so the first failure to write is a warning, and ends them.
class JobSummaries {
 public:
  JobSummaries(const JobFile& job, WarningHandler warn) : job_{job}, warn_{std::move(warn)} {}

  /// The next step to be noted follows `step`, and whatever was written after that is void.
  void begin(int64_t step, int64_t last_step, const Graph& graph, const JobData& data);
  void note_step(const TrainProgress& progress);
  /// Histograms, at most once a second. Large tables are left out.
  void note_weights(Session& session, const Graph& model, int64_t step, bool is_last);

 private:
  template <class Write>
  void attempt(const Write& write);
  void open();

  const JobFile& job_;
  WarningHandler warn_;
  bool has_failed_ = false;
  /// Nothing is written for a job that makes no step.
  std::function<void()> write_start_;
  int64_t first_step_ = 0;
  std::optional<EventWriter> training_;
  std::optional<EventWriter> validation_;
  int64_t every_ = 1;
  double loss_sum_ = 0;
  int64_t losses_ = 0;
  std::chrono::steady_clock::time_point next_weights_;
};

}  // namespace actorflow
