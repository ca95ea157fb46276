#include "actors/cluster/master/step_board.hpp"

#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// The first runs choose kernels and fill caches, so they would mislead.
constexpr uint64_t measured_run = 3;

Error closed_error() { return {ErrorCode::cancelled, "the session was closed"}; }

}  // namespace

struct StepBoard::Flight {
  Flight(const std::shared_ptr<ClusterPlan>& plan, Ending end)
      : step{plan}, ending{std::move(end)} {}

  bool trains() const { return step.plan().arbiter.has_value(); }

  uint64_t id = 0;
  ClusterStep step;
  Ending ending;
  Tensors feeds;
  std::optional<int64_t> random_step;
  bool is_measured = false;
  /// While its requests are being sent, which its aborts must not overtake.
  bool is_starting = false;
  bool has_landed = false;
  std::optional<Alarms::Key> alarm;
  std::optional<std::stop_callback<std::function<void()>>> stop_watch;
};

StepBoard::StepBoard(const Roster& roster, int64_t commits, size_t limit)
    : roster_{roster},
      alarms_{detail::RuntimeAccess::state(roster.node().runtime()).alarms},
      limit_{limit},
      commits_{commits} {}

template <class Change>
void StepBoard::update(const FlightPtr& flight, const Change& change) {
  std::unique_lock lock{mutex_};
  if (flight->has_landed) return;
  ClusterStep& step = flight->step;
  change(step);
  if (flight->is_starting) return;
  const ClusterStep::Aborts aborts = step.take_aborts();
  const bool lands = flight->has_landed = step.has_ended();
  if (lands) {
    flights_.erase(flight->id);
    if (step.counts_as_step()) {
      ++commits_;
      behind_.insert(step.uncommitted().begin(), step.uncommitted().end());
    }
    if (step.is_started() && flight->trains() && --training_ == 0) changed_.notify_all();
  }
  ++unfinished_;
  lock.unlock();

  for (const ClusterStep::Abort& abort : aborts) {
    WireMessage notice = roster_.message(Verb::abort, {flight->id, abort.device, abort.flags});
    put_error(notice.fields, abort.reason);
    roster_.seats()[abort.task].link->send(std::move(notice));
  }
  if (lands) land(*flight);
  lock.lock();
  unfinished_ -= lands ? 2 : 1;
  if (unfinished_ == 0 && closed_) changed_.notify_all();
}

void StepBoard::land(Flight& flight) {
  if (flight.alarm) alarms_.clear(*flight.alarm);
  Result<Tensors> outcome = flight.step.take_outcome();
  if (flight.is_measured && outcome) {
    flight.step.plan().measurements = flight.step.take_measurements();
    flight.step.plan().is_measured = true;
  }
  flight.step.drop_plan();
  std::exchange(flight.ending, nullptr)(std::move(outcome));
}

void StepBoard::cancel(const FlightPtr& flight, const Error& reason) {
  update(flight, [&](ClusterStep& step) { step.fail(reason); });
}

bool StepBoard::cancel(uint64_t step, const Error& reason) {
  for (const FlightPtr& flight : all_flights()) {
    if (flight->id != step) continue;
    cancel(flight, reason);
    return true;
  }
  return false;
}

void StepBoard::launch(const std::shared_ptr<ClusterPlan>& plan, const Feeds& feeds,
                       const RunOptions& options, Ending ending, bool within_limit) {
  const auto flight = std::make_shared<Flight>(plan, std::move(ending));
  flight->random_step = options.random_step;
  BufferPool* pool =
      detail::RuntimeAccess::state(roster_.node().runtime()).first_device().resources.pool.get();
  for (size_t i = 0; i < feeds.size(); ++i) {
    require_feed_fits(feeds[i].value, plan->signature.feeds[i]);
    // A link may still hold it when a failed step has ended, and it may be borrowed.
    flight->feeds.push_back(feeds[i].value.clone(pool));
  }
  const auto canceller = [&](Error (*reason)()) {
    return [board = weak_from_this(), weak = std::weak_ptr{flight}, reason] {
      const auto self = board.lock();
      if (const FlightPtr live = weak.lock(); self && live) self->cancel(live, reason());
    };
  };
  {
    const std::lock_guard lock{mutex_};
    if (closed_) throw closed_error();
    if (within_limit && flights_.size() >= limit_) {
      fail(ErrorCode::resource_exhausted,
           "{} steps are in flight already: wait for some, or raise max_steps_in_flight", limit_);
    }
    flights_[flight->id = ++last_step_] = flight;
    ++unfinished_;
    if (options.deadline && *options.deadline <= Alarms::Clock::now()) {
      flight->step.fail(out_of_time());
    } else if (options.deadline) {
      flight->alarm = alarms_.set(*options.deadline, canceller(out_of_time));
    }
  }
  if (options.stop.stop_possible())
    flight->stop_watch.emplace(options.stop, canceller(stopped_by_token));
  start(flight);
}

void StepBoard::start(const FlightPtr& flight) {
  std::vector<uint64_t> numbers;
  update(flight, [&](ClusterStep& step) {
    ClusterPlan& plan = step.plan();
    for (const auto& [task, reason] : lost_) {
      if (plan.feeds_by_task.contains(task)) step.fail(reason);
    }
    if (step.has_ended()) return;
    if (flight->trains() && paused_) return held_.push_back(flight);
    if (flight->trains()) {
      if (training_++ == 0) next_draw_ = commits_;
      flight->random_step = flight->random_step.value_or(next_draw_++);
    }
    step.mark_started();
    flight->is_starting = true;
    flight->is_measured = plan.draft && ++plan.runs == measured_run;
    const uint64_t flags = (flight->is_measured ? uint64_t{run_measures} : 0) |
                           (flight->random_step ? uint64_t{run_has_random_step} : 0);
    numbers = {
        roster_.session(),       plan.id, flight->id,
        flights_.begin()->first, flags,   static_cast<uint64_t>(flight->random_step.value_or(0))};
  });
  if (numbers.empty()) return;

  const auto request = [&](size_t task, const std::vector<int64_t>& feeds) {
    WireMessage run = message_of(Verb::run, numbers);
    for (const int64_t feed : feeds) run.tensors.push_back(flight->feeds[feed]);
    roster_.seats()[task].link->send(std::move(run));
  };
  const auto& feeds_by_task = flight->step.plan().feeds_by_task;
  for (const auto& [task, feeds] : feeds_by_task) {
    if (task != roster_.own_task()) request(task, feeds);
  }
  if (const auto own = feeds_by_task.find(roster_.own_task()); own != feeds_by_task.end())
    request(own->first, own->second);
  flight->feeds.clear();
  update(flight, [&](ClusterStep& /*step*/) { flight->is_starting = false; });
}

void StepBoard::handle(WireMessage notice) {
  std::unique_lock lock{mutex_};
  const auto found = flights_.find(notice.numbers.at(1));
  if (found == flights_.end()) return;
  const FlightPtr flight = found->second;
  lock.unlock();
  if (verb_of(notice) == Verb::trouble) {
    const Error reason = error_in(notice.fields).value();
    return update(flight, [&](ClusterStep& step) { step.fail_at(notice.numbers.at(2), reason); });
  }
  update(flight, [&](ClusterStep& step) { step.piece_ended(std::move(notice)); });
}

std::vector<StepBoard::FlightPtr> StepBoard::all_flights() {
  const std::lock_guard lock{mutex_};
  std::vector<FlightPtr> all;
  all.reserve(flights_.size());
  for (const auto& entry : flights_) all.push_back(entry.second);
  return all;
}

void StepBoard::lose(const Link& link, const Error& reason) {
  std::unique_lock lock{mutex_};
  if (closed_ && flights_.empty()) return;  // The roster may be gone.
  const auto& seats = roster_.seats();
  const size_t task =
      std::ranges::find(seats, &link, [](const Roster::Seat& seat) { return seat.link.get(); }) -
      seats.begin();
  if (task == seats.size()) return;
  const Error error =
      make_error(ErrorCode::unavailable, "lost {}: {}", roster_.describe(task), reason.what());
  lost_.emplace(task, error);
  lock.unlock();
  for (const FlightPtr& flight : all_flights())
    update(flight, [&](ClusterStep& step) { step.lose(task, error); });
}

bool StepBoard::has_missed_commit(size_t device) {
  const std::lock_guard lock{mutex_};
  return behind_.contains(device);
}

void StepBoard::pause_training(std::chrono::milliseconds patience) {
  std::unique_lock lock{mutex_};
  paused_ = true;
  if (changed_.wait_for(lock, patience, [&] { return training_ == 0; })) return;
  lock.unlock();
  resume_training();
  fail(ErrorCode::deadline_exceeded,
       "a cluster's state is cut between training steps, and one has not ended in {} s: is it "
       "waiting for input?",
       std::chrono::duration<double>{patience}.count());
}

void StepBoard::resume_training() {
  std::unique_lock lock{mutex_};
  paused_ = false;
  const std::vector<FlightPtr> held = std::exchange(held_, {});
  lock.unlock();
  for (const FlightPtr& flight : held) start(flight);
}

void StepBoard::close() {
  std::unique_lock lock{mutex_};
  closed_ = true;
  lock.unlock();
  for (const FlightPtr& flight : all_flights()) cancel(flight, closed_error());
  lock.lock();
  changed_.wait(lock, [&] { return unfinished_ == 0; });
}

}  // namespace actorflow
