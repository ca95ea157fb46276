#pragma once

#include "actors/cluster/master/attendance.hpp"
#include "actors/cluster/master/cluster_session.hpp"
#include "actors/jobs/job_replicas.hpp"

namespace actorflow {

/// Keeps a job going while its tasks come and go. For the training thread alone.
class JobRecovery {
 public:
  /// `replicas` has a cluster with a spec.
  JobRecovery(JobReplicas& replicas, SessionOptions session, const TrainOptions& options);

  /// The job's first session, from its newest checkpoint.
  Session open();
  /// Whether the failure came from losing a task or a link. Each step that is counted ends the
  /// trouble before it.
  bool can_survive(const Error& failure);
  void note_progress();
  /// Whether a task has come that would get work.
  bool has_newcomers();
  /// Puts a session on the tasks that there are now in the place of `session`. Returns false if
  /// that had to begin from the newest checkpoint.
  bool reform(Session& session);
  /// After the last one was closed: a session from the newest checkpoint.
  Session reopen();
  bool has_task(const TaskName& task) const { return std::ranges::count(tasks_, task) > 0; }

  /// Begins a stretch of up to `steps`, and returns how many. It is kept short, since inputs that
  /// move are wound forward from its start, and tasks join only at its end.
  int64_t begin_stretch(Session& session, int64_t steps);

 private:
  using Clock = std::chrono::steady_clock;

  bool needs(const TaskName& task) const;
  std::vector<TaskName> missing(const std::vector<TaskName>& present, bool wants_all) const;
  /// Waits for those that the job cannot do without, and for the others until `give_up_on_spares`.
  std::vector<TaskName> await_tasks(Clock::time_point give_up_on_spares);
  /// Without those that are shut out.
  std::vector<TaskName> present();
  /// Returns whether there were any, and the failure could be theirs.
  bool shut_out_newcomers(const Error& failure);
  bool has_lost_link() const;
  std::optional<Estate> settle(Session& session);
  bool suffices(const Estate& estate);
  Session open_on_tasks(std::optional<Estate>& estate, Clock::time_point give_up_on_spares);
  void tell(const std::string& text) const;

  JobReplicas& replicas_;
  SessionOptions session_options_;
  const TrainOptions& options_;
  detail::ClusterState& node_;
  uint64_t lineage_ = unique_number();
  Attendance attendance_{node_};
  /// Those of the last session that was opened or tried.
  std::vector<TaskName> tasks_;
  std::vector<LinkPtr> links_;
  /// Those that have joined, until a stretch with them has ended.
  std::vector<TaskName> newcomers_;
  bool has_stretched_ = false;
  std::vector<LinkPtr> shut_out_;
  bool has_opened_ = false;
  std::optional<Clock::time_point> trouble_began_;

  /// Where each input was as the stretch began. Nothing if no stretch has since the last restore.
  std::optional<NamedTensors> bookmarks_;
  Clock::time_point stretch_began_;
  int64_t stretch_steps_ = 0;
};

}  // namespace actorflow
