// The training loop.
#include <cmath>

#include "actors/jobs/job_graph.hpp"
#include "actors/jobs/job_state.hpp"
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
        state_{job, data_, graph_.stored_model()},
        session_{graph_.graph(),
                 {.checkpoints = job.folder,
                  .keep_checkpoints = job.keep_checkpoints,
                  .warm_start = job.warm_start,
                  .seed = job.seed,
                  .runtime = Runtime{job.threads},
                  .optimize = options.optimize,
                  .check_numerics = options.check_numerics,
                  .on_warning = options.on_warning}} {
    if (session_.restored()) resume(*session_.restored());
    if (!session_.restored()) graph_.initialize(session_);
    first_step_ = session_.step();
    first_records_ = state_.records;
    last_step_ = find_last_step();
  }

  TrainResult run() {
    if (options_.on_start) {
      options_.on_start({job_.folder, graph_.parameter_count(), data_.training.count,
                         data_.validation ? data_.validation->count : 0, first_step_,
                         session_.runtime().threads(), parameters_by_layer(graph_.graph())});
    }
    started_ = Clock::now();
    TrainResult result{.ending = loop(),
                       .folder = job_.folder,
                       .step = session_.step(),
                       .resumed_from = first_step_};
    if (saved_step_ != result.step) save({});
    session_.wait_for_save();
    result.examples_per_second = examples_per_second();
    result.seconds = seconds_spent();
    result.input = input_stats(session_, graph_.input());
    result.input.bytes_read += data_.loading.bytes_read;
    result.input.skipped += data_.loading.skipped;
    result.records = state_.records;
    result.loss = state_.loss;
    result.unseen = data_.unseen;
    result.digest = digest(session_.snapshot().variables);
    result.tested_step = result.step;
    if (data_.test && result.ending != Ending::interrupted) test(result);
    return result;
  }

 private:
  void resume(const Checkpoint& checkpoint) {
    state_.restore(checkpoint.metadata, job_.folder, options_.on_warning);
    saved_step_ = checkpoint.step;
    if (session_.seed() == job_.seed) return;
    const std::string conflict = fmt::format("the run in {} began with seed {}, not {}",
                                             job_.folder.string(), session_.seed(), job_.seed);
    if (options_.seed)
      fail(ErrorCode::failed_precondition, "{}: use that seed, or another --dir", conflict);
    if (options_.on_warning) options_.on_warning(conflict + ", and keeps it");
  }

  int64_t records_in_epoch() const { return state_.records % data_.training.count; }

  int64_t find_last_step() const {
    const int64_t size = data_.training.count;
    const int64_t limit = job_.steps.value_or(INT64_MAX);
    if (!job_.epochs) return limit;
    const int64_t later_epochs = *job_.epochs - state_.records / size - 1;
    if (later_epochs < 0) return first_step_;
    const int64_t epoch_end = first_step_ + (size - records_in_epoch() - 1) / job_.batch_size + 1;
    if (later_epochs > (limit - epoch_end) / graph_.steps_per_epoch()) return limit;
    return std::min(limit, epoch_end + later_epochs * graph_.steps_per_epoch());
  }

  Ending loop() {
    const int64_t patience = job_.validation.patience;
    while (session_.step() < last_step_) {
      if (patience > 0 && state_.validations_without_gain >= patience) return Ending::stopped_early;
      if (options_.stop.stop_requested()) return Ending::interrupted;
      train_step();
      after_step();
    }
    return Ending::finished;
  }

  void train_step() {
    const int64_t done = records_in_epoch();
    const auto [count, loss] = graph_.train(session_);
    if (!std::isfinite(loss)) diverged(fmt::format("the loss is {}", loss));
    const double share = static_cast<double>(count) / static_cast<double>(done + count);
    state_.loss = done == 0 ? loss : state_.loss + share * (loss - state_.loss);
    state_.records += count;
  }

  [[noreturn]] void diverged(const std::string& sign) const {
    fail(ErrorCode::failed_precondition,
         "training diverged at step {}, which was not saved: {}. Lower optimizer.learning_rate, or "
         "set "
         "optimizer.clip_global_norm",
         session_.step(), sign);
  }

  /// Validation comes first, so that a checkpoint holds what its step's validation found.
  void after_step() {
    TrainProgress progress{.step = session_.step(),
                           .last_step = last_step_,
                           .epoch = (state_.records - 1) / data_.training.count + 1,
                           .ends_epoch = records_in_epoch() == 0,
                           .records = state_.records,
                           .loss = state_.loss};
    const auto is_due = [&](int64_t every) {
      return every > 0 ? progress.step % every == 0 : progress.ends_epoch;
    };
    std::optional<double> score;
    if (data_.validation && is_due(job_.validation.every_steps)) score = validate(progress);
    if (progress.best_so_far || is_due(job_.checkpoint_every)) save(score);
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

  /// A step's loss is from before its update, so it cannot vouch for the weights that are saved.
  void require_finite_weights() {
    for (const auto& [name, tensor] : session_.snapshot().variables) {
      if (tensor.dtype() != DType::float32) continue;
      int broken = 0;
      for (const float value : tensor.values<float>()) broken |= std::isfinite(value) ? 0 : 1;
      if (broken != 0) diverged(fmt::format("\"{}\" holds a NaN or an infinity", name));
    }
  }

  void save(std::optional<double> score) {
    require_finite_weights();
    session_.save({score, state_.to_metadata()});
    saved_step_ = session_.step();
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
  JobState state_;
  Session session_;
  std::optional<int64_t> saved_step_;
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
