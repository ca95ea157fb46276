#include "actors/cluster/master/cluster_step.hpp"

#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {

ClusterStep::ClusterStep(std::shared_ptr<ClusterPlan> plan)
    : plan_{std::move(plan)},
      progress_(plan_->shares.size(), Progress::running),
      running_{plan_->shares.size()},
      fetched_(plan_->signature.fetches.size()) {}

void ClusterStep::end_share(size_t index) {
  progress_[index] = Progress::ended;
  --running_;
  arbiter_ended_ = arbiter_ended_ || plan_->shares[index].device == plan_->arbiter;
}

void ClusterStep::piece_ended(WireMessage done) {
  const auto& shares = plan_->shares;
  const size_t device = done.numbers.at(2);
  const uint64_t flags = done.numbers.at(3);
  const auto share = std::ranges::lower_bound(shares, device, {}, &ClusterPlan::Share::device);
  require(share != shares.end() && share->device == device, "the step has no piece on device {}",
          device);
  if (progress_[share - shares.begin()] == Progress::ended) return;
  const std::optional<Error> error = error_in(done.fields);
  for (size_t i = 0; !error && i < share->fetches.size(); ++i)
    fetched_[share->fetches[i]] = std::move(done.tensors.at(i));
  measurements_.merge(measurements_in(done.fields));

  end_share(share - shares.begin());
  committed_ = committed_ || (flags & done_passed_commit) != 0;
  if (share->follows_arbiter && (flags & done_passed_commit) == 0) uncommitted_.push_back(device);
  counts_ = counts_ || (flags & done_counts_as_step) != 0;
  if (!error) return;
  // A piece that was stopped adds what it was waiting for.
  if (!failure_ || std::string_view{error->what()}.starts_with(failure_->what())) failure_ = error;
  any_piece_failed_ = true;
  fail_at(share->task, *error);
}

void ClusterStep::fail(const Error& reason) {
  if (!failure_) failure_ = reason;
}

void ClusterStep::fail_at(size_t task, const Error& reason) {
  fail(reason);
  late_work_failed_ = late_work_failed_ || plan_->late_tasks.contains(task);
}

void ClusterStep::lose(size_t task, const Error& reason) {
  for (size_t i = 0; i < progress_.size(); ++i) {
    if (plan_->shares[i].task != task || progress_[i] == Progress::ended) continue;
    end_share(i);
    // The loss is the cause, even if another task told of its effects first.
    if (!failure_ || failure_->code() == ErrorCode::unavailable) failure_ = reason;
    any_piece_failed_ = true;
    fail_at(task, reason);
  }
}

ClusterStep::Aborts ClusterStep::take_aborts() {
  Aborts aborts;
  const bool is_final = late_work_failed_ || plan_->waits_after_commit;
  const Progress wanted = is_final ? Progress::stopped : Progress::asked_to_stop;
  for (size_t i = 0; failure_ && is_started_ && i < progress_.size(); ++i) {
    const ClusterPlan::Share& share = plan_->shares[i];
    if (progress_[i] >= wanted || (share.follows_arbiter && !arbiter_ended_)) continue;
    progress_[i] = wanted;
    uint64_t flags = is_final ? uint64_t{abort_is_final} : 0;
    if (share.follows_arbiter && committed_) flags |= abort_must_commit;
    aborts.push_back({share.task, share.device, flags, *failure_});
  }
  return aborts;
}

Result<Tensors> ClusterStep::take_outcome() {
  if (!failure_ || (is_started_ && !any_piece_failed_)) return std::move(fetched_);
  return counts_ ? after_commit(*failure_) : *failure_;
}

}  // namespace actorflow
