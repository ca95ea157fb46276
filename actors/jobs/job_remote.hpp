#pragma once

#include "actors/console/console.hpp"
#include "actors/console/endpoint.hpp"
#include "actors/jobs/job_file.hpp"
#include "actors/jobs/step_gate.hpp"

namespace actorflow {

/// What joins a training loop to shells, and to the trace that it was asked for. For the training
/// thread.
class JobRemote {
 public:
  /// `controls` has what only the loop can do: saving, setting the rate and rolling back.
  JobRemote(const JobFile& job, const TrainOptions& options, const Session& session,
            const std::optional<Cluster>& cluster, JobControls controls);
  JobRemote(const JobRemote&) = delete;
  JobRemote& operator=(const JobRemote&) = delete;
  ~JobRemote() { gate_.close(); }

  StepGate& gate() { return gate_; }
  void show(const TrainProgress& progress, std::optional<double> learning_rate);

  /// How many steps may follow `step` before `tend_trace` is due again.
  int64_t steps_until_trace(int64_t step) const;
  /// Between steps.
  void tend_trace(int64_t step, bool is_last);

 private:
  JobControls completed(JobControls controls);
  Report status();

  const JobFile& job_;
  const TrainOptions& options_;
  StepGate gate_;
  std::atomic<bool> is_tracing_{false};
  std::mutex mutex_;
  TrainProgress progress_;
  std::optional<double> learning_rate_;
  Console console_;
  std::optional<ConsoleEndpoint> endpoint_;
};

}  // namespace actorflow
