#pragma once

#include "actors/jobs/job_graph.hpp"
#include "actors/strategies/strategy_state.hpp"

namespace actorflow {

/// A job's strategy, and the cluster that it runs on.
class JobReplicas {
 public:
  /// Null for one replica on one device, which needs no strategy. What the job leaves open is taken
  /// from the checkpoint in its folder.
  static std::unique_ptr<JobReplicas> if_needed(const JobFile& job, const JobData& data,
                                                const JobGraph& graph, const TrainOptions& options);
  JobReplicas(const JobFile& job, const JobData& data, const JobGraph& graph,
              const StrategyOptions& strategy, std::optional<Cluster> cluster);

  const SharePlan& shares() const { return shares_; }
  detail::StrategyState& strategy() { return *strategy_; }
  const StrategyOptions& options() const { return options_; }
  /// Whether the job's folder had a checkpoint.
  bool resumes() const { return resumes_; }
  /// Makes the strategy anew, for these tasks of `spec`. No session may be running the old one.
  void spread_over(const ClusterSpec& spec, const std::vector<TaskName>& tasks);
  /// Nothing if every replica is on the one device of this process.
  const std::optional<Cluster>& cluster() const { return cluster_; }

  /// The next `steps` turns, which `run` then trains on.
  void begin_stretch(int64_t first, int64_t steps) { stretch_ = {first, first + steps}; }
  /// After a failure, it can be called again on a session whose inputs pass over `batches_taken`.
  void run(Session& session, const StrategyRun& options);
  auto batches_taken() const { return strategy_->batches_taken(stretch_); }
  /// During `run`, over all processes.
  Traffic traffic() const { return traffic_; }
  InputStats input_stats(const Session& session);

 private:
  /// By task. One that does not answer is left out.
  std::map<std::string, Traffic> sent_so_far(const Session& session) const;

  std::optional<Cluster> cluster_;
  SharePlan shares_;
  StrategyOptions options_;
  bool resumes_;
  StepAnatomy step_;
  Attrs input_attrs_;
  std::optional<detail::StrategyState> strategy_;
  TurnLedger stretch_;
  Traffic traffic_;
};

}  // namespace actorflow
