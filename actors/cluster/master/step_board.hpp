#pragma once

#include "actors/cluster/master/cluster_step.hpp"
#include "actors/messaging/alarms.hpp"

namespace actorflow {

/// The steps that a master has in flight. Thread-safe, and only `pause_training` and `close` block.
class StepBoard : public std::enable_shared_from_this<StepBoard> {
 public:
  /// Is called once, on whichever thread ends the step, and must not block.
  using Ending = std::function<void(Result<Tensors>)>;

  StepBoard(const Roster& roster, int64_t commits, size_t limit);

  /// Throws, and does not call `ending`, if a feed does not fit or the board is closed or full.
  void launch(const std::shared_ptr<ClusterPlan>& plan, const Feeds& feeds,
              const RunOptions& options, Ending ending, bool within_limit = true);
  /// `done` or `trouble`.
  void handle(WireMessage notice);
  void lose(const Link& link, const Error& reason);

  /// Returns whether it had a step of that number.
  bool cancel(uint64_t step, const Error& reason);

  int64_t commits() const { return commits_; }
  /// It can happen only if the arbiter is lost.
  bool has_missed_commit(size_t device);
  /// Waits for the training steps in flight, and holds new ones back until `resume_training`.
  /// Throws if some are still waiting after `patience`.
  void pause_training(std::chrono::milliseconds patience);
  void resume_training();
  /// Admits no more, cancels those in flight and waits for them.
  void close();

 private:
  struct Flight;
  using FlightPtr = std::shared_ptr<Flight>;

  void start(const FlightPtr& flight);
  void cancel(const FlightPtr& flight, const Error& reason);
  /// Changes a step under the mutex, and then acts on what became of it.
  template <class Change>
  void update(const FlightPtr& flight, const Change& change);
  void land(Flight& flight);
  std::vector<FlightPtr> all_flights();

  const Roster& roster_;
  Alarms& alarms_;
  size_t limit_;
  std::atomic<int64_t> commits_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint64_t, FlightPtr> flights_;
  uint64_t last_step_ = 0;
  /// Flights whose `Ending` has not returned.
  size_t unfinished_ = 0;
  size_t training_ = 0;
  /// What the next training step draws its random numbers as, while others are in flight.
  int64_t next_draw_ = 0;
  bool paused_ = false;
  std::vector<FlightPtr> held_;
  std::map<size_t, Error> lost_;
  std::set<size_t> behind_;
  bool closed_ = false;
};

}  // namespace actorflow
