// Synchronous steps that do not wait for every worker. The replicas' parts of the batches wait in
// one line, from which each free copy of the model takes one. A step commits with the first
// gradients that are staged, and the parts that were still being computed go back to the front.
// A run takes no more from the inputs than it trains on, so a checkpoint after it needs no line.
#include <numeric>

#include "actors/step/step.hpp"
#include "actors/strategies/step_driver.hpp"
#include "actors/strategies/steps_in_flight.hpp"

namespace actorflow {
namespace {

using Clock = std::chrono::steady_clock;

class BackupDriver final : public StepDriver {
 public:
  explicit BackupDriver(Staging plan)
      : plan_{std::move(plan)}, workers_(plan_.computations.size()) {
    for (const Outputs& part : plan_.batches) batch_.insert(batch_.end(), part.begin(), part.end());
  }

  void reset() override {
    steps_.abandon();
    workers_.assign(workers_.size(), {});
    line_.clear();
    given_.clear();
    is_reading_ = false;
  }

  void run(Session& session, TurnLedger& ledger, const StrategyRun& options) override try {
    ledger_ = &ledger;
    unread_ = ledger.end - ledger.begun();
    line_ = std::exchange(ledger.untrained, {});
    end_of_input_.reset();
    while (true) {
      if (options.stop.stop_requested()) unread_ = 0;
      read_ahead(session);
      hand_out(session, options);
      if (!is_reading_ && given_.empty() && line_.empty()) break;
      take(steps_.next());
      if (std::ranges::count(given_, true, &Part::is_staged) == std::ssize(plan_.batches))
        commit(session, options);
    }
    steps_.cancel();
    if (end_of_input_) throw Error{*end_of_input_};
  } catch (...) {
    for (; !given_.empty(); given_.pop_back()) line_.push_front(std::move(given_.back().values));
    ledger.untrained = std::move(line_);
    reset();
    throw;
  }

 private:
  /// One replica's part of a batch.
  struct Part {
    Tensors values;
    bool is_staged = false;
    int takers = 0;
  };
  struct Worker {
    bool is_busy = false;
    /// In `given_`. None if it is idle, or at work on what a step did not wait for.
    std::optional<size_t> part{};
    /// Its fetches, if its gradients are to be in this step.
    Tensors staged{};
    Clock::time_point began{};
    Clock::duration last_took{};
  };

  size_t reader_tag() const { return workers_.size(); }

  void read_ahead(Session& session) {
    if (is_reading_ || unread_ == 0 || line_.size() >= 2 * workers_.size()) return;
    steps_.start(reader_tag(), session, {}, batch_);
    is_reading_ = true;
    --unread_;
  }

  /// At the end of a run the line is empty, and a spare worker repeats the part of the slowest.
  std::optional<size_t> next_part() {
    if (!line_.empty()) {
      given_.push_back({std::move(line_.front())});
      line_.pop_front();
      return given_.size() - 1;
    }
    if (is_reading_) return std::nullopt;
    const Worker* slowest = nullptr;
    const auto need = [&](const Worker& worker) {
      return std::pair{-given_[*worker.part].takers, worker.last_took};
    };
    for (const Worker& worker : workers_) {
      if (!worker.part || given_[*worker.part].is_staged) continue;
      if (slowest == nullptr || need(worker) > need(*slowest)) slowest = &worker;
    }
    return slowest != nullptr ? slowest->part : std::nullopt;
  }

  void hand_out(Session& session, const StrategyRun& options) {
    std::vector<size_t> fastest_first(workers_.size());
    std::iota(fastest_first.begin(), fastest_first.end(), 0);
    std::ranges::stable_sort(fastest_first, {}, [&](size_t w) { return workers_[w].last_took; });
    for (const size_t index : fastest_first) {
      Worker& worker = workers_[index];
      if (worker.is_busy || !worker.staged.empty()) continue;
      worker.part = next_part();
      if (!worker.part) return;
      Part& part = given_[*worker.part];
      ++part.takers;
      const ReplicaStep& step = plan_.computations[index];
      steps_.start(index, session, with_batch(options.feeds, step.batch, part.values), step.fetches,
                   step.targets, session.step());
      worker.is_busy = true;
      worker.began = Clock::now();
    }
  }

  void take(const StepsInFlight::Ended& ended) {
    if (ended.tag == reader_tag()) return take_batch(ended.result);
    Worker& worker = workers_[ended.tag];
    worker.is_busy = false;
    const std::optional<size_t> part = std::exchange(worker.part, std::nullopt);
    const Clock::duration took = Clock::now() - worker.began;
    if (!part && !ended.result && ended.result.error().code() == ErrorCode::cancelled) {
      worker.last_took = std::max(worker.last_took, took);
      return;
    }
    worker.last_took = took;
    const Tensors& fetched = ended.result.value();
    if (part && !std::exchange(given_[*part].is_staged, true)) worker.staged = fetched;
  }

  void take_batch(const Result<Tensors>& batch) {
    is_reading_ = false;
    if (!batch && batch.error().code() == ErrorCode::out_of_range) {
      end_of_input_ = batch.error();
      unread_ = 0;
      return;
    }
    auto next = batch.value().begin();
    ledger_->take(ledger_->begun());
    for (const Outputs& part : plan_.batches) {
      line_.emplace_back(next, next + std::ssize(part));
      next += std::ssize(part);
    }
  }

  void commit(Session& session, const StrategyRun& options) {
    Tensors fetched;
    for (const Worker& worker : workers_)
      fetched.insert(fetched.end(), worker.staged.begin(), worker.staged.end());
    StepOutcome outcome = outcome_of(fetched);
    std::vector<double> weights;
    for (Worker& worker : workers_) {
      const auto records = static_cast<double>(outcome_of(worker.staged).records);
      weights.push_back(records == 0 ? 0 : records / static_cast<double>(outcome.records));
      worker.staged.clear();
      worker.part.reset();
    }
    Feeds feeds = options.feeds;
    feeds.push_back({plan_.weights, Tensor::of(weights)});
    std::optional<Error> late_failure;
    try {
      session.run(feeds, {}, plan_.commit);
    } catch (const Error& error) {
      if (!is_after_commit(error)) throw;
      late_failure = error;
    }
    for (; !given_.empty(); given_.pop_back()) {
      if (given_.back().is_staged) continue;
      line_.push_front(std::move(given_.back().values));
      ++outcome.late_batches;
    }
    if (options.on_step) options.on_step(outcome);
    if (late_failure) throw Error{*late_failure};
  }

  Staging plan_;
  /// Of the run that is under way.
  TurnLedger* ledger_ = nullptr;
  Fetches batch_;
  std::vector<Worker> workers_;
  std::deque<Tensors> line_;
  /// The parts that were handed out since the last commit.
  std::vector<Part> given_;
  /// Batches that this run has yet to ask for.
  int64_t unread_ = 0;
  bool is_reading_ = false;
  std::optional<Error> end_of_input_;
  StepsInFlight steps_;
};

}  // namespace

std::unique_ptr<StepDriver> make_backup_driver(Staging plan) {
  return std::make_unique<BackupDriver>(std::move(plan));
}

}  // namespace actorflow
