#pragma once

#include <deque>

#include "actors/jobs/job_graph.hpp"
#include "actors/strategies/strategy_state.hpp"
#include "storage/thread_pool.hpp"

namespace actorflow {

/// Scores checkpoints on a cluster's evaluator task, while training goes on. Their weights wait in
/// a queue there, so it needs no files. If it fails, that is a warning, and it scores no more.
class JobEvaluator {
 public:
  /// Null if there is no such task, or no data to score on: the test's, or else the validation's.
  static std::unique_ptr<JobEvaluator> if_needed(detail::StrategyState& strategy,
                                                 const JobGraph& graph, const JobData& data,
                                                 Session& session, const TrainOptions& options);
  JobEvaluator(ReplicatedGraph& replicated, const JobGraph& graph, const Examples& examples,
               Session& session, const TrainOptions& options);
  JobEvaluator(const JobEvaluator&) = delete;
  JobEvaluator& operator=(const JobEvaluator&) = delete;
  /// Waits only for a score that has been begun.
  ~JobEvaluator() { is_closing_ = true; }

  /// Sends it the weights as they are. It waits only if the queue is full.
  void offer(int64_t step);
  /// These two call `on_evaluation`, in the order of the steps.
  void report_finished();
  void report_all();

 private:
  struct Pending {
    int64_t step;
    std::future<Metrics> metrics;
  };

  void add_transfer(Graph graph, const VariableMirror& mirror);
  void report_first();
  void give_up(const Error& error);

  const JobGraph& graph_;
  const Examples& examples_;
  Session& session_;
  const TrainOptions& options_;
  int64_t capacity_ = 1;
  Operation send_;
  Targets load_;
  Fetches scores_;
  std::deque<Pending> pending_;
  std::atomic<bool> is_closing_{false};
  ThreadPool thread_{1};
};

}  // namespace actorflow
