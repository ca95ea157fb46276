#pragma once

#include "actors/cluster/cluster_state.hpp"

namespace actorflow {

/// The other tasks of a hosted session. Two tasks share one link for it, so each learns when what
/// the other sent may have been lost. Thread-safe.
class Peers {
 public:
  /// From the request that opens the session.
  Peers(detail::ClusterState& node, const LinkPtr& master_link, const WireMessage& open);

  uint64_t session() const { return session_; }
  std::vector<TaskName> tasks() const;
  /// "JOB:INDEX", or "client".
  std::string name_of(size_t task) const;
  size_t own_task() const { return own_; }
  const LinkPtr& master_link() const { return master_link_; }

  /// Once, before any step. Devices are numbered task by task.
  void set_device_counts(const std::vector<int64_t>& counts);
  size_t task_of(size_t device) const { return task_of_device_.at(device); }
  /// Which of its task's it is.
  size_t number_of(size_t device) const;

  /// Blocks until the task has the link, if it is this one's turn to dial.
  void connect(size_t task, const std::stop_token& stop);
  void bind(size_t task, const LinkPtr& link);
  /// Null if there is none yet.
  LinkPtr link(size_t task) const;
  /// The task at its other end, if any.
  std::optional<size_t> task_on(const Link& link) const;
  Error lost(size_t task, std::string_view reason) const;

 private:
  detail::ClusterState& node_;
  uint64_t session_;
  size_t own_;
  size_t master_;
  LinkPtr master_link_;
  std::vector<std::string> names_;
  std::vector<std::string> addresses_;
  std::vector<size_t> task_of_device_;
  std::mutex dial_mutex_;
  mutable std::mutex mutex_;
  std::vector<LinkPtr> links_;
};

}  // namespace actorflow
