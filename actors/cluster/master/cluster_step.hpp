#pragma once

#include "actors/cluster/master/cluster_plan.hpp"

namespace actorflow {

/// One step, as its master follows it: which pieces have ended, and which to stop after a failure.
/// It sends nothing itself, and is not thread-safe.
class ClusterStep {
 public:
  /// A piece that is to be stopped.
  struct Abort {
    size_t task;
    size_t device;
    uint64_t flags;
    Error reason;
  };
  using Aborts = std::vector<Abort>;

  explicit ClusterStep(std::shared_ptr<ClusterPlan> plan);

  ClusterPlan& plan() const { return *plan_; }
  /// For when it has ended: the plan must not outlive its session.
  void drop_plan() { plan_.reset(); }
  /// Until then, a failure ends it with no message.
  void mark_started() { is_started_ = true; }
  /// Takes a `done` notice.
  void piece_ended(WireMessage done);
  /// The first failure counts. A step whose pieces all succeed nonetheless has succeeded.
  void fail(const Error& reason);
  /// For when a task has failed, or another cannot reach it.
  void fail_at(size_t task, const Error& reason);
  /// Ends its pieces on a task that will never answer.
  void lose(size_t task, const Error& reason);
  /// Each piece is in them once, and again if that was not final. Pieces that follow the arbiter
  /// wait for its outcome.
  Aborts take_aborts();

  bool is_started() const { return is_started_; }
  bool has_ended() const { return running_ == 0 || (!is_started_ && failure_); }
  bool counts_as_step() const { return counts_; }
  /// The devices that were to commit, and have ended without.
  const std::vector<size_t>& uncommitted() const { return uncommitted_; }
  Result<Tensors> take_outcome();
  Measurements take_measurements() { return std::move(measurements_); }

 private:
  enum class Progress { running, asked_to_stop, stopped, ended };

  void end_share(size_t index);

  std::shared_ptr<ClusterPlan> plan_;
  std::vector<Progress> progress_;
  std::vector<size_t> uncommitted_;
  size_t running_;
  Tensors fetched_;
  Measurements measurements_;
  std::optional<Error> failure_;
  bool is_started_ = false;
  bool any_piece_failed_ = false;
  /// Whether what follows the commit may be waiting for a piece that has failed.
  bool late_work_failed_ = false;
  bool arbiter_ended_ = false;
  bool committed_ = false;
  bool counts_ = false;
};

}  // namespace actorflow
