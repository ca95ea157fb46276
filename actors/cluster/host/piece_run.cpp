#include "actors/cluster/host/piece_run.hpp"

#include "ops/placement/transfers.hpp"

namespace actorflow {

void PieceRun::prepare(std::shared_ptr<const HostedPiece> piece, const Feeds& feeds,
                       const WireMessage& run, Ending ending) {
  const uint64_t flags = run.numbers.at(4);
  measures_ = (flags & run_measures) != 0;
  if ((flags & run_has_random_step) != 0) options_.random_step = run.numbers.at(5);
  auto step = std::make_shared<Step>(piece->environment, piece->executable, feeds, this);
  const std::lock_guard lock{mutex_};
  ending_ = std::move(ending);
  step_ = std::move(step);
  piece_ = std::move(piece);
}

bool PieceRun::is_prepared() const {
  const std::lock_guard lock{mutex_};
  return piece_ != nullptr;
}

std::shared_ptr<Step> PieceRun::step() const {
  const std::lock_guard lock{mutex_};
  return step_;
}

bool PieceRun::uses_task(size_t task) const {
  const std::lock_guard lock{mutex_};
  return piece_ && piece_->peer_tasks.contains(task);
}

LinkPtr PieceRun::start_if_room() {
  if (started_) return nullptr;
  for (const size_t task : piece_->peer_tasks) {
    LinkPtr link = peers_->link(task);
    if (!link || !link->is_open()) {
      abort(peers_->lost(task, "the connection is closed"), abort_is_final);
    } else if (!started_ && !link->has_room()) {
      return link;
    }
  }
  start();
  return nullptr;
}

void PieceRun::start() {
  if (started_.exchange(true)) return;
  const std::shared_ptr<Step> step = step_;
  step->launch(options_, [self = shared_from_this()](Result<Tensors> result) {
    self->ended(std::move(result));
  });
}

void PieceRun::abort(const Error& reason, uint64_t flags) {
  const bool is_final = (flags & abort_is_final) != 0;
  std::unique_lock lock{mutex_};
  const std::shared_ptr<Step> step = step_;
  if (!step) return;
  if ((flags & abort_must_commit) != 0 && (done_flags_ & done_passed_commit) == 0) {
    if (is_final) abort_after_commit_ = reason;
    lock.unlock();
    // The arbiter's own signal may have been lost with its link.
    return inbox_.put({static_cast<uint64_t>(piece_->commit_channel.value()), 0}, {});
  }
  if (is_committing_ && !is_final) return;
  abort_reason_ = reason;
  lock.unlock();
  step->cancel(reason);
  start();
}

bool PieceRun::begin_commit() {
  std::unique_lock lock{mutex_};
  if (!abort_reason_) return is_committing_ = true;
  const std::shared_ptr<Step> step = step_;
  const Error reason = *abort_reason_;
  lock.unlock();
  step->cancel(reason);  // The abort may not have got as far.
  return false;
}

void PieceRun::committing(bool counts) {
  std::unique_lock lock{mutex_};
  done_flags_ |= done_passed_commit | (counts ? uint64_t{done_counts_as_step} : 0);
  const std::optional<Error> reason = std::exchange(abort_after_commit_, std::nullopt);
  lock.unlock();
  if (reason) abort(*reason, abort_is_final);
}

void PieceRun::send(std::span<Parcel> parcels) {
  // The small ones go first, in one message for each task, so that none waits behind a large one.
  const auto group_of = [&](const Parcel& parcel) {
    return std::pair{parcel.value.byte_size() >= transfer::large_bytes,
                     peers_->task_of(parcel.device)};
  };
  if (!std::ranges::is_sorted(parcels, {}, group_of))
    std::ranges::stable_sort(parcels, {}, group_of);
  for (auto next = parcels.begin(); next != parcels.end();) {
    const auto group = group_of(*next);
    WireMessage message = message_of(Verb::tensors, {peers_->session(), step_id_});
    do {
      message.numbers.insert(message.numbers.end(),
                             {next->device, next->key.channel, next->key.iteration});
      message.tensors.push_back(std::move(next->value));
    } while (++next != parcels.end() && !group.first && group_of(*next) == group);
    peers_->link(group.second)->send(std::move(message));
  }
}

void PieceRun::measured(const std::string& node, double seconds, std::span<const Tensor> outputs) {
  const std::lock_guard lock{mutex_};
  CostModel::Measurement& total = measurements_[node];
  total.seconds += seconds;
  total.output_bytes.resize(outputs.size());
  for (size_t port = 0; port < outputs.size(); ++port)
    total.output_bytes[port] += outputs[port].byte_size();
}

void PieceRun::ended(Result<Tensors> result) {
  std::unique_lock lock{mutex_};
  WireMessage done = message_of(Verb::done, {peers_->session(), step_id_, device_, done_flags_});
  const std::shared_ptr<Step> step = std::move(step_);
  lock.unlock();
  if (measures_) put_measurements(done.fields, measurements_);
  if (result) {
    done.tensors = std::move(result).value();
  } else {
    put_error(done.fields, result.error());
  }
  std::exchange(ending_, nullptr)(std::move(done));
}

}  // namespace actorflow
