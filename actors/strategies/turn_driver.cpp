// Step s trains on the next batch of the replica whose turn it is. Replicas may run some turns
// ahead of the slowest. Beyond that they take over its batches, so it holds back neither them nor
// the end of an epoch.
#include <map>
#include <set>

#include "actors/step/step.hpp"
#include "actors/strategies/step_driver.hpp"
#include "actors/strategies/steps_in_flight.hpp"

namespace actorflow {
namespace {

/// How many rounds of turns are open at once. A run that is stopped must finish them.
constexpr int64_t open_rounds = 4;

class OverlappingRun {
 public:
  OverlappingRun(const TurnTaking& plan, Session& session, TurnLedger& ledger,
                 const StrategyRun& options)
      : plan_{plan},
        session_{session},
        options_{options},
        ledger_{ledger},
        unlisted_{ledger.first},
        begun_{ledger.begun()},
        end_{ledger.end},
        load_(plan.steps.size()) {}

  void run() {
    while (true) {
      if (options_.stop.stop_requested()) {
        end_ = begun_;
        std::erase_if(open_, [&](int64_t turn) { return turn >= end_; });
      }
      while (!failure_ && may_overlap() && start_one()) {
      }
      if (steps_.size() == 0) break;
      take(steps_.next());
    }
    if (failure_) throw Error{*failure_};
    if (!ends_of_input_.empty()) throw Error{ends_of_input_.begin()->second};
  }

 private:
  struct Flight {
    int64_t turn;
    /// The replica whose batch it is, and the one that trains on it.
    int owner;
    int runner;
    bool fetches_batch;
    int overlapping;
  };

  int owner_of(int64_t turn) const { return plan_.turns[turn % std::ssize(plan_.turns)]; }
  bool has_room(int replica) const { return load_[replica] < plan_.in_flight; }

  bool may_overlap() const {
    if (!plan_.staleness) return true;
    const auto has_slack = [&](const auto& entry) {
      return entry.second.overlapping < *plan_.staleness;
    };
    return std::ssize(flights_) <= *plan_.staleness && std::ranges::all_of(flights_, has_slack);
  }

  void list_turns() {
    const int64_t window = open_rounds * std::ssize(load_) * plan_.in_flight;
    while (unlisted_ < end_ && ends_of_input_.size() < replicas_with_turns_ &&
           (open_.empty() || unlisted_ - open_.front() < window)) {
      if (!ends_of_input_.contains(owner_of(unlisted_)) && !ledger_.taken.contains(unlisted_))
        open_.push_back(unlisted_);
      ++unlisted_;
    }
  }

  bool start_one() {
    list_turns();
    if (open_.empty()) return false;
    auto turn = std::ranges::find_if(open_, [&](int64_t t) { return has_room(owner_of(t)); });
    int runner = 0;
    if (turn != open_.end()) {
      runner = owner_of(*turn);
    } else {
      turn = open_.begin();
      runner = static_cast<int>(std::ranges::min_element(load_) - load_.begin());
      if (!has_room(runner)) return false;
    }
    const int owner = owner_of(*turn);
    const int64_t number = *turn;
    const bool only_counts = ledger_.unreported.contains(number);
    begun_ = std::max(begun_, number + 1);
    open_.erase(turn);
    ++load_[runner];
    for (auto& entry : flights_) ++entry.second.overlapping;
    const Flight flight{number, owner, runner, owner != runner && !only_counts,
                        static_cast<int>(flights_.size())};
    flights_.emplace(++last_tag_, flight);
    const ReplicaStep& step = plan_.steps[owner];
    if (flight.fetches_batch) {
      steps_.start(last_tag_, session_, {}, step.batch);
    } else if (only_counts) {
      steps_.start(last_tag_, session_, options_.feeds, step.fetches, {}, number);
    } else {
      steps_.start(last_tag_, session_, options_.feeds, step.fetches, step.targets);
    }
    return true;
  }

  void take(const StepsInFlight::Ended& ended) {
    Flight& flight = flights_.at(ended.tag);
    if (ended.result && !failure_ && std::exchange(flight.fetches_batch, false)) {
      const ReplicaStep& step = plan_.steps[flight.runner];
      return steps_.start(ended.tag, session_,
                          with_batch(options_.feeds, step.batch, ended.result.value()),
                          step.fetches, step.targets);
    }
    const Flight done = flights_.extract(ended.tag).mapped();
    --load_[done.runner];
    if (!ended.result && ended.result.error().code() == ErrorCode::out_of_range) {
      ends_of_input_.emplace(done.owner, ended.result.error());
      std::erase_if(open_, [&](int64_t turn) { return owner_of(turn) == done.owner; });
      return;
    }
    if (!ended.result) return note_failure(done.turn, ended.result.error());
    if (done.fetches_batch) return;
    ledger_.take(done.turn);
    StepOutcome outcome = outcome_of(ended.result.value());
    outcome.overlapping_steps = done.overlapping;
    if (options_.on_step) options_.on_step(outcome);
  }

  /// The steps in flight are seen to their ends, so that the ledger has each that commits.
  void note_failure(int64_t turn, const Error& error) {
    if (is_after_commit(error)) ledger_.unreported.insert(turn);
    if (!failure_) failure_ = error;
    if (error.code() != ErrorCode::unavailable) steps_.cancel();
  }

  const TurnTaking& plan_;
  Session& session_;
  const StrategyRun& options_;
  TurnLedger& ledger_;
  std::optional<Error> failure_;
  size_t replicas_with_turns_ = std::set<int>{plan_.turns.begin(), plan_.turns.end()}.size();
  /// The turns before `unlisted_` are open or have begun, and none from `begun_` on has.
  int64_t unlisted_;
  int64_t begun_;
  int64_t end_;
  std::deque<int64_t> open_;
  /// By replica, the steps that it is running.
  std::vector<int> load_;
  std::map<int, Error> ends_of_input_;
  std::map<size_t, Flight> flights_;
  size_t last_tag_ = 0;
  StepsInFlight steps_;
};

class TurnDriver final : public StepDriver {
 public:
  explicit TurnDriver(TurnTaking plan) : plan_{std::move(plan)} {}

  void run(Session& session, TurnLedger& ledger, const StrategyRun& options) override {
    if (plan_.steps.size() > 1 || plan_.in_flight > 1)
      return OverlappingRun{plan_, session, ledger, options}.run();
    for (int64_t turn = ledger.first + std::ssize(ledger.taken); turn < ledger.end; ++turn) {
      if (options.stop.stop_requested() && turn >= ledger.begun()) return;
      const Tensors fetched = take_turn(turn, session, ledger, options.feeds);
      ledger.take(turn);
      if (options.on_step) options.on_step(outcome_of(fetched));
    }
  }

 private:
  Tensors take_turn(int64_t turn, Session& session, TurnLedger& ledger, const Feeds& feeds) const
      try {
    const ReplicaStep& step = plan_.steps[0];
    if (ledger.unreported.contains(turn))
      return session.run(feeds, step.fetches, {}, {.random_step = turn});
    return session.run(feeds, step.fetches, step.targets);
  } catch (const Error& error) {
    if (is_after_commit(error)) ledger.unreported.insert(turn);
    throw;
  }

  TurnTaking plan_;
};

}  // namespace

std::unique_ptr<StepDriver> make_turn_driver(TurnTaking plan) {
  return std::make_unique<TurnDriver>(std::move(plan));
}

}  // namespace actorflow
