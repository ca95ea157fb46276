#pragma once

#include "actors/cluster/cluster_state.hpp"

namespace actorflow {

/// Which tasks a master can reach. It keeps calling the others. For one thread.
class Attendance {
 public:
  explicit Attendance(detail::ClusterState& node) : node_{node} {}
  Attendance(const Attendance&) = delete;
  Attendance& operator=(const Attendance&) = delete;
  ~Attendance() { closing_.request_stop(); }

  /// In the order of `ClusterSpec::tasks`. It never blocks.
  std::vector<TaskName> present();
  /// Null for one that is no longer present.
  std::vector<LinkPtr> links_to(const std::vector<TaskName>& tasks) const;
  /// Throws if a task has refused a call, or was refused.
  void throw_refusal();
  /// Returns when a call has ended since `present`, or at the deadline, or on `stop`.
  void await_change(std::chrono::steady_clock::time_point deadline, const std::stop_token& stop);

 private:
  void call(const TaskName& task);

  detail::ClusterState& node_;
  std::stop_source closing_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<std::string> being_called_;
  std::optional<Error> refusal_;
  bool has_news_ = false;
  ThreadPool callers_{1024};
};

}  // namespace actorflow
