#pragma once

#include "actors/console/trace_report.hpp"

#include <actorflow/session.hpp>

namespace actorflow {

/// Puts questions to this process and, on a cluster, to every task. One that does not answer within
/// a second is left out. Thread-safe.
class TaskSurvey {
 public:
  /// `cluster` may be null, and must outlive this.
  TaskSurvey(Runtime runtime, detail::ClusterState* cluster)
      : runtime_{std::move(runtime)}, cluster_{cluster} {}

  using Answers = std::vector<std::pair<std::string, Result<WireMessage>>>;

  /// By task.
  Answers ask_all(const std::string& topic, Attrs fields = {},
                  std::chrono::milliseconds wait = std::chrono::seconds{1}) const;
  WireMessage ask(const std::string& task, const std::string& topic,
                  WireMessage request = {}) const;
  /// With a first column for the task, and a note for each that did not answer.
  static Report joined(const Answers& answers);

  void start_trace(int64_t steps, const std::string& probe = {}) const;
  /// Of the steps that have ended by now.
  Trace finish_trace() const;

  const Runtime& runtime() const { return runtime_; }
  detail::ClusterState* cluster() const { return cluster_; }

 private:
  std::string own_name() const;
  int64_t clock_offset(const std::string& task) const;

  Runtime runtime_;
  detail::ClusterState* cluster_;
};

}  // namespace actorflow
