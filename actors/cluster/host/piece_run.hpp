#pragma once

#include "actors/cluster/host/peers.hpp"
#include "actors/step/step.hpp"

namespace actorflow {

/// One device's piece of a plan, compiled.
struct HostedPiece {
  size_t device;
  Step::Environment environment;
  std::shared_ptr<Executable> executable;
  /// Which of the step's feeds it takes.
  std::vector<int64_t> feeds;
  /// The other tasks that it sends to or receives from.
  std::set<size_t> peer_tasks;
  std::optional<int64_t> commit_channel;
};

/// One piece in one step. It may get tensors before it is told to run. Thread-safe.
class PieceRun final : public Exchange, public std::enable_shared_from_this<PieceRun> {
 public:
  /// Is given the notice for the master.
  using Ending = std::function<void(WireMessage done)>;

  PieceRun(std::shared_ptr<const Peers> peers, uint64_t step, size_t device)
      : peers_{std::move(peers)}, step_id_{step}, device_{device} {}

  /// Throws if a feed does not fit.
  void prepare(std::shared_ptr<const HostedPiece> piece, const Feeds& feeds, const WireMessage& run,
               Ending ending);
  /// Returns a link that it uses and that has no room, if that keeps it from starting.
  LinkPtr start_if_room();
  /// `flags` are `AbortFlags`.
  void abort(const Error& reason, uint64_t flags);
  bool is_prepared() const;
  bool uses_task(size_t task) const;

  /// Null unless it is prepared and has not ended.
  std::shared_ptr<Step> step() const;

  uint64_t step_number() const override { return step_id_; }
  Inbox& inbox() override { return inbox_; }
  void send(std::span<Parcel> parcels) override;
  bool begin_commit() override;
  void committing(bool counts) override;
  bool measures() const override { return measures_; }
  void measured(const std::string& node, double seconds, std::span<const Tensor> outputs) override;

 private:
  void start();
  void ended(Result<Tensors> result);

  std::shared_ptr<const Peers> peers_;
  uint64_t step_id_;
  size_t device_;
  Inbox inbox_;
  bool measures_ = false;
  RunOptions options_;
  Ending ending_;
  std::atomic<bool> started_{false};

  mutable std::mutex mutex_;
  std::shared_ptr<const HostedPiece> piece_;
  std::shared_ptr<Step> step_;
  /// One at most is set, unless an abort was final.
  std::optional<Error> abort_reason_;
  bool is_committing_ = false;
  uint64_t done_flags_ = 0;
  std::optional<Error> abort_after_commit_;
  Measurements measurements_;
};

}  // namespace actorflow
