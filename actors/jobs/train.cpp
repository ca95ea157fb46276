// The training loop.
#include <cmath>

#include "actors/jobs/job_evaluator.hpp"
#include "actors/jobs/job_recovery.hpp"
#include "actors/jobs/job_state.hpp"
#include "actors/jobs/step_times.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Clock = std::chrono::steady_clock;
using Ending = TrainResult::Ending;

class Trainer {
 public:
  Trainer(const JobFile& job, const TrainOptions& options)
      : job_{job},
        options_{options},
        data_{JobData::load(job, options)},
        graph_{job, data_},
        replicas_{JobReplicas::if_needed(job, data_, graph_, options)},
        state_{job, data_, graph_.stored_model(), replicas_ ? replicas_->shares() : SharePlan{}},
        fresh_state_{state_},
        session_{open_session()} {
    surviving([this] { take_up_session(); });
    first_step_ = step_;
    first_records_ = state_.records;
    last_step_ = find_last_step();
  }

  TrainResult run() {
    if (options_.on_start) {
      options_.on_start({job_.folder, graph_.parameter_count(), data_.training.count,
                         data_.validation ? data_.validation->count : 0, first_step_,
                         session_.runtime().threads(), parameters_by_layer(graph_.graph()),
                         replicas_ ? replicas_->strategy().description() : ""});
    }
    started_ = Clock::now();
    TrainResult result;
    surviving([&] { result = train_and_finish(); });
    return result;
  }

 private:
  /// What is due after a step, until it has been done.
  struct Pause {
    TrainProgress progress;
    std::optional<double> score{};
  };

  /// Calls `action` again, on a new session, whenever it fails because a task was lost.
  void surviving(const std::function<void()>& action) {
    while (true) {
      try {
        return action();
      } catch (const Error& error) {
        if (!recovery_ || !recovery_->can_survive(error)) throw;
        if (options_.on_warning) options_.on_warning(error.what());
      }
      ++recoveries_;
      change_session();
    }
  }

  void change_session() {
    evaluator_.reset();
    const bool goes_on = recovery_->reform(session_);
    has_state_ = has_state_ && goes_on;
    rollbacks_ += goes_on ? 0 : 1;
    is_started_ = false;
    saved_whole_ = false;  // The last save may not have ended.
  }

  void take_up_session() {
    if (!has_state_) {
      state_ = fresh_state_;
      step_ = stretch_end_ = session_.step();
      pause_.reset();
      saved_step_.reset();
      session_.restored() ? resume(*session_.restored()) : graph_.initialize(session_);
      has_state_ = true;
    }
    if (!replicas_ || is_started_) return;
    replicas_->strategy().start(session_);
    if (recovery_ && recovery_->has_task({"evaluator"}))
      evaluator_ =
          JobEvaluator::if_needed(replicas_->strategy(), graph_, data_, session_, options_);
    is_started_ = true;
  }

  TrainResult train_and_finish() {
    take_up_session();
    TrainResult result{
        .ending = loop(), .folder = job_.folder, .step = step_, .resumed_from = first_step_};
    result.recoveries = recoveries_;
    result.rollbacks = rollbacks_;
    save_last_step();
    result.examples_per_second = examples_per_second();
    result.seconds = seconds_spent();
    result.input =
        replicas_ ? replicas_->input_stats(session_) : input_stats(session_, graph_.input());
    result.replicas = state_.shares.replicas;
    result.median_step_seconds = step_times_.median_seconds();
    result.late_batches = late_batches_;
    if (replicas_) result.traffic = replicas_->traffic();
    result.input.bytes_read += data_.loading.bytes_read;
    result.input.skipped += data_.loading.skipped;
    result.records = state_.records;
    result.loss = state_.loss;
    result.unseen = data_.unseen;
    result.digest = digest(session_.snapshot().variables);
    result.tested_step = result.step;
    if (result.ending == Ending::interrupted) return result;
    if (data_.test) test(result);
    if (evaluator_) evaluator_->report_all();
    return result;
  }

  Session open_session() {
    SessionOptions session{.checkpoints = job_.folder,
                           .keep_checkpoints = job_.keep_checkpoints,
                           .warm_start = job_.warm_start,
                           .seed = job_.seed,
                           .optimize = options_.optimize,
                           .check_numerics = options_.check_numerics,
                           .on_warning = options_.on_warning};
    if (replicas_) {
      session.cluster = replicas_->cluster();
      session.compress_floats = replicas_->strategy().compresses_floats();
    } else {
      graph_.add_training_step();
    }
    if (!session.cluster) session.runtime = Runtime{job_.threads};
    if (replicas_ && !replicas_->options().cluster.empty())
      return recovery_.emplace(*replicas_, session, options_).open();
    return Session{replicas_ ? replicas_->strategy().graph() : graph_.graph(), session};
  }

  bool is_on_cluster() const { return replicas_ && replicas_->cluster(); }

  void resume(const Checkpoint& checkpoint) {
    state_.restore(checkpoint.metadata, job_.folder, options_.on_warning);
    saved_step_ = checkpoint.step;
    saved_score_ = checkpoint.score;
    saved_whole_ = !is_on_cluster();
    if (session_.seed() == job_.seed) return;
    const std::string conflict = fmt::format("the run in {} began with seed {}, not {}",
                                             job_.folder.string(), session_.seed(), job_.seed);
    if (options_.seed)
      fail(ErrorCode::failed_precondition, "{}: use that seed, or another --dir", conflict);
    if (options_.on_warning) options_.on_warning(conflict + ", and keeps it");
  }

  int64_t records_in_epoch() const { return state_.records % data_.training.count; }

  /// These two hold when no step is in flight. Shards may have empty batches at an epoch's end.
  int64_t steps_left_in_epoch() const {
    if (const auto steps = state_.shares.steps_per_epoch()) return *steps - step_ % *steps;
    return (data_.training.count - records_in_epoch() - 1) / job_.batch_size + 1;
  }
  int64_t whole_epochs() const {
    const auto steps = state_.shares.steps_per_epoch();
    return steps ? step_ / *steps : state_.records / data_.training.count;
  }

  int64_t find_last_step() const {
    const int64_t epoch_steps = state_.shares.steps_per_epoch().value_or(graph_.steps_per_epoch());
    const int64_t limit = job_.steps.value_or(INT64_MAX);
    if (!job_.epochs) return limit;
    const int64_t later_epochs = *job_.epochs - whole_epochs() - 1;
    if (later_epochs < 0) return first_step_;
    const int64_t epoch_end = first_step_ + steps_left_in_epoch();
    if (later_epochs > (limit - epoch_end) / epoch_steps) return limit;
    return std::min(limit, epoch_end + later_epochs * epoch_steps);
  }

  Ending loop() {
    const int64_t patience = job_.validation.patience;
    step_times_.resume();
    if (step_ < stretch_end_) train_stretch();
    if (pause_) finish_pause();
    while (step_ < last_step_) {
      if (patience > 0 && state_.validations_without_gain >= patience) return Ending::stopped_early;
      if (options_.stop.stop_requested()) return Ending::interrupted;
      if (replicas_) {
        begin_stretch();
        step_times_.resume();
        train_stretch();
      } else {
        step_times_.resume();
        const auto [records, loss] = graph_.train(session_);
        count_step({records, loss});
        begin_pause(records_in_epoch() == 0);
      }
      if (pause_) finish_pause();
    }
    return Ending::finished;
  }

  /// Steps may overlap, so they are run up to the next after which there is more to do.
  void begin_stretch() {
    if (recovery_ && recovery_->has_newcomers()) {
      if (evaluator_) evaluator_->report_all();
      change_session();
      take_up_session();
    }
    epoch_end_ = step_ + steps_left_in_epoch();
    int64_t steps = std::min(last_step_, epoch_end_) - step_;
    for (const int64_t every :
         {job_.checkpoint_every, data_.validation ? job_.validation.every_steps : 0}) {
      if (every > 0) steps = std::min(steps, every - step_ % every);
    }
    if (recovery_) steps = recovery_->begin_stretch(session_, steps);
    replicas_->begin_stretch(step_, steps);
    stretch_end_ = step_ + steps;
  }

  void train_stretch() {
    const auto on_step = [&](const StepOutcome& outcome) {
      count_step(outcome);
      step_ < stretch_end_ ? report(progress_now()) : begin_pause(step_ == epoch_end_);
    };
    replicas_->run(session_, {graph_.training_feeds(), on_step, options_.stop});
  }

  void count_step(const StepOutcome& outcome) {
    step_times_.note_step();
    ++step_;
    if (recovery_) recovery_->note_progress();
    late_batches_ += outcome.late_batches;
    const int64_t done = records_in_epoch();
    const int64_t count = outcome.records;
    const double loss = outcome.loss;
    if (!std::isfinite(loss)) {
      warn_if_save_fails();  // It may have found that an earlier step diverged.
      diverged(step_, fmt::format("the loss is {}", loss));
    }
    if (count == 0) return;
    const double share = static_cast<double>(count) / static_cast<double>(done + count);
    state_.loss = done == 0 ? loss : state_.loss + share * (loss - state_.loss);
    state_.records += count;
  }

  [[noreturn]] static void diverged(int64_t step, const std::string& sign) {
    fail(ErrorCode::failed_precondition,
         "training diverged at step {}, which was not saved: {}. Lower optimizer.learning_rate, or "
         "set "
         "optimizer.clip_global_norm",
         step, sign);
  }

  TrainProgress progress_now() const {
    return {.step = step_,
            .last_step = last_step_,
            .epoch = (state_.records - 1) / data_.training.count + 1,
            .records = state_.records,
            .loss = state_.loss};
  }

  void begin_pause(bool ends_epoch) {
    pause_.emplace(Pause{progress_now()}).progress.ends_epoch = ends_epoch;
  }

  /// Validation comes first, so that a checkpoint holds what its step's validation found.
  void finish_pause() {
    TrainProgress& progress = pause_->progress;
    const auto is_due = [&](int64_t every) {
      return every > 0 ? progress.step % every == 0 : progress.ends_epoch;
    };
    if (data_.validation && is_due(job_.validation.every_steps) && progress.validation.empty())
      pause_->score = validate(progress);
    if (progress.best_so_far || is_due(job_.checkpoint_every))
      save(pause_->score,
           step_ == last_step_ || (progress.best_so_far && job_.validation.test_best));
    report(std::exchange(pause_, std::nullopt)->progress);
  }

  void report(TrainProgress progress) {
    if (evaluator_) evaluator_->report_finished();
    if (!options_.on_step) return;
    progress.examples_per_second = examples_per_second();
    progress.seconds_left = seconds_spent() * static_cast<double>(last_step_ - progress.step) /
                            static_cast<double>(progress.step - first_step_);
    options_.on_step(progress);
  }

  /// Returns a score for which lower is better, unless the metric has no value.
  std::optional<double> validate(TrainProgress& progress) {
    progress.validation = graph_.evaluate(session_, *data_.validation);
    const std::string& metric = job_.validation.metric;
    const double value = progress.validation.at(metric);
    const double score = metric == "accuracy" || metric == "auc" ? 1 - value : value;
    const bool gain = score < state_.score_at_last_gain - job_.validation.min_delta;
    if (gain) state_.score_at_last_gain = score;
    state_.validations_without_gain = gain ? 0 : state_.validations_without_gain + 1;
    progress.best_so_far = score < state_.best_score;
    if (progress.best_so_far) state_.best_score = score;
    return std::isnan(score) ? std::nullopt : std::optional{score};
  }

  /// Returns why the last save failed, unless that is because training has diverged.
  std::optional<Error> await_save() {
    try {
      session_.wait_for_save();
      return std::nullopt;
    } catch (const Error& error) {
      const std::string text = error.what();
      if (error.code() == ErrorCode::failed_precondition && text.ends_with("or an infinity"))
        diverged(*saved_step_, text.substr(text.rfind(": \"") + 2));
      saved_whole_ = false;
      return error;
    }
  }

  /// The earlier checkpoints are whole, and a later save may find room.
  void warn_if_save_fails() {
    const std::optional<Error> failure = await_save();
    if (failure && options_.on_warning)
      options_.on_warning(fmt::format("{}; the next save will try again", failure->what()));
  }

  void save_last_step() {
    warn_if_save_fails();
    if (saved_step_ != step_) save({}, true);
    if (!saved_whole_) save(saved_score_, true);
    if (const std::optional<Error> failure = await_save()) throw Error{*failure};
  }

  /// A checkpoint that is to predict must be `whole`: all in the job's own folder.
  void save(std::optional<double> score, bool whole) {
    warn_if_save_fails();
    // A step's loss is from before its update, so it cannot vouch for the weights that are saved.
    session_.save({.score = score,
                   .metadata = state_.to_metadata(),
                   .gather = whole,
                   .require_finite = true});
    if (evaluator_ && saved_step_ != step_) evaluator_->offer(step_);
    saved_step_ = step_;
    saved_score_ = score;
    saved_whole_ = whole || !is_on_cluster();
  }

  void test(TrainResult& result) {
    const std::optional<Checkpoint> chosen =
        job_.validation.test_best ? read_best_checkpoint(job_.folder, options_.on_warning)
                                  : std::nullopt;
    if (!chosen) {
      result.metrics = graph_.evaluate(session_, *data_.test);
      return;
    }
    result.tested_step = chosen->step;
    Session best{
        graph_.graph(),
        {.warm_start = WarmStart{job_.folder, {.best = true}}, .runtime = session_.runtime()}};
    result.metrics = graph_.evaluate(best, *data_.test);
  }

  double seconds_spent() const {
    return std::chrono::duration<double>{Clock::now() - started_}.count();
  }
  double examples_per_second() const {
    return static_cast<double>(state_.records - first_records_) / seconds_spent();
  }

  const JobFile& job_;
  const TrainOptions& options_;
  JobData data_;
  JobGraph graph_;
  /// Null for one replica on one device.
  std::unique_ptr<JobReplicas> replicas_;
  JobState state_;
  JobState fresh_state_;
  /// Only on a cluster of several processes.
  std::optional<JobRecovery> recovery_;
  Session session_;
  /// Whether `state_` and `step_` are those of the session, and its strategy has been started.
  bool has_state_ = false;
  bool is_started_ = false;
  std::unique_ptr<JobEvaluator> evaluator_;
  std::optional<int64_t> saved_step_;
  std::optional<double> saved_score_;
  bool saved_whole_ = true;
  /// The steps that have been counted, which the session may be ahead of.
  int64_t step_ = 0;
  int64_t stretch_end_ = 0;
  int64_t epoch_end_ = 0;
  std::optional<Pause> pause_;
  int64_t recoveries_ = 0;
  int64_t rollbacks_ = 0;
  int64_t late_batches_ = 0;
  StepTimes step_times_;
  int64_t first_step_ = 0;
  int64_t first_records_ = 0;
  int64_t last_step_ = 0;
  Clock::time_point started_;
};

}  // namespace

TrainResult train(const JobFile& job, const TrainOptions& options) {
  return Trainer{job, options}.run();
}

TrainResult train(const std::filesystem::path& job_file, const TrainOptions& options) {
  try {
    return train(JobFile::load(job_file, options), options);
  } catch (const std::filesystem::filesystem_error&) {
    throw Error::from_current_exception();
  }
}

}  // namespace actorflow
