#include "actors/online/log_trainer.hpp"

#include <cmath>

#include "actors/online/model_folder.hpp"
#include "schema/fail.hpp"

namespace actorflow {

namespace {

using namespace std::chrono_literals;

/// A session would wait for them for minutes, and nothing else could be done meanwhile.
void require_every_task(const Cluster& cluster) {
  for (const TaskStatus& status : cluster.status(300ms)) {
    if (!status.failure.empty())
      fail(ErrorCode::unavailable, "{} is away", status.task.to_string());
  }
}

}  // namespace

LogTrainer::LogTrainer(std::filesystem::path folder, const ModelOptions& options, ModelSlot& slot,
                       ExampleLog& log)
    : folder_{std::move(folder)}, options_{options}, slot_{slot}, log_{log} {
  // To go on from a job's best checkpoint takes a new one, which can wait for the first example.
  const std::shared_ptr<LoadedModel> loaded = slot_.get();
  if (options_.cluster || !preferred_earlier_step(folder_)) {
    open();
    const std::optional<double>& given = options_.learning.learning_rate;
    if (given && progress_.learning_rate && progress_.learning_rate != given) {
      warn(
          fmt::format("the learning rate is not {} but {}, which was set while the model ran. "
                      "`set learning_rate default` in a shell ends that",
                      *given, *progress_.learning_rate));
    }
    return;
  }
  if (!loaded) slot_.exchange(LoadedModel::frozen(read_served_checkpoint(folder_, {}), options_));
  newest_checkpoint_ = list_checkpoints(folder_).back();
  align_with_log();
}

void LogTrainer::warn(const std::string& message) const {
  if (options_.on_warning) options_.on_warning(message);
}

void LogTrainer::open() {
  await_save();
  if (const std::shared_ptr<LoadedModel> old = slot_.get(); old && old->is_live())
    old->session().close();
  is_lost_ = true;
  if (options_.cluster && slot_.get()) require_every_task(*options_.cluster);
  if (preferred_earlier_step(folder_))
    install_checkpoint(folder_, read_served_checkpoint(folder_, options_.on_warning), {}, options_);
  const std::shared_ptr<LoadedModel> model = LoadedModel::live(folder_, options_);
  progress_ = OnlineProgress::restore(model->metadata());
  saved_position_ = progress_.position();
  newest_checkpoint_ = list_checkpoints(folder_).back();
  align_with_log();
  slot_.exchange(model);
  is_lost_ = false;
}

void LogTrainer::align_with_log() {
  const int64_t position = progress_.position();
  const std::string log = example_log_path(folder_).string();
  if (position > log_.end()) {
    warn(fmt::format("{} lacks examples that the checkpoint has learned, and so any after them",
                     log));
    log_.restart_at(position);
  } else if (position < log_.begin()) {
    warn(fmt::format("{} no longer has the {} examples after the checkpoint, which are skipped",
                     log, log_.begin() - position));
    progress_.skipped += log_.begin() - position;
  }
}

void LogTrainer::note_loss(const LoadedModel* model) {
  is_lost_ = is_lost_ || (options_.cluster && slot_.get().get() == model && model->is_live());
}

void LogTrainer::train_batch() {
  if (is_lost_ || !slot_.get()->is_live()) return open();
  const std::shared_ptr<LoadedModel> model = slot_.get();
  log_.recover();
  std::vector<Rows> parts;
  for (const NamedTensors& piece : log_.read(progress_.position(), model->learning().batch_size)) {
    const int64_t count = piece.begin()->second.shape()[0];
    std::optional<Tensors> columns = model->format().in_order(piece);
    if (!columns && parts.empty()) return reject(count, "the columns are those of another model");
    if (!columns) break;
    parts.push_back(Rows::of_stacked(count, *std::move(columns)));
  }
  Tensors examples;
  for (const Column& column : concatenate(parts).columns) examples.push_back(column.stacked);
  train_on(examples);
}

/// A batch that fails is halved, so that a bad example takes no good one with it.
void LogTrainer::train_on(const Tensors& examples) {
  const std::shared_ptr<LoadedModel> model = slot_.get();
  const int64_t count = examples[0].shape()[0];
  try {
    const auto [loss, metric] = model->learn(examples, learning_rate(*model));
    return progress_.add_batch(count, loss, metric);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) {
      // On a cluster, only a restore tells whether the step has committed.
      note_loss(model.get());
      throw;
    }
    if (count == 1) return reject(1, error.what());
  }
  for (const auto& [begin, end] : {std::pair{int64_t{0}, count / 2}, std::pair{count / 2, count}}) {
    Tensors half;
    for (const Tensor& column : examples) half.push_back(column.rows(begin, end));
    train_on(half);
  }
}

double LogTrainer::learning_rate(const LoadedModel& model) const {
  const double usual = model.stored().learning ? model.learning().usual_rate : 0;
  return progress_.learning_rate.value_or(options_.learning.learning_rate.value_or(usual));
}

void LogTrainer::set_learning_rate(std::optional<double> rate) {
  mark_unsaved();
  progress_.learning_rate = rate;
}

void LogTrainer::mark_unsaved() {
  await_save();
  if (is_lost_ || !slot_.get()->is_live()) open();
  saved_position_ = -1;
}

void LogTrainer::reject(int64_t count, std::string_view reason) {
  const auto now = std::chrono::steady_clock::now();
  if (now >= next_rejection_warning_) {
    warn(fmt::format("example {} was rejected: {}", progress_.position(), reason));
    next_rejection_warning_ = now + 1s;
  }
  progress_.rejected += count;
}

LearningStats LogTrainer::stats() {
  if (is_saving() && saving_.wait_for(0s) == std::future_status::ready) await_save();
  const std::shared_ptr<LoadedModel> model = slot_.get();
  LearningStats stats{.accepted = log_.end(),
                      .trained = progress_.trained,
                      .rejected = progress_.rejected,
                      .skipped = progress_.skipped,
                      .step = model->step(),
                      .learning_rate = learning_rate(*model),
                      .checkpoint_step = newest_checkpoint_.step,
                      .checkpoint_time = newest_checkpoint_.saved_at};
  stats.pending = stats.accepted - progress_.position();
  if (progress_.weight == 0 || !model->stored().learning) return stats;
  const std::string& name = model->learning().metric_name;
  const std::optional<TableEncoding>& table = model->format().table();
  const double metric = name == "rmse" ? std::sqrt(progress_.metric) : progress_.metric;
  stats.quality = {{"loss", progress_.loss}, {name, metric * (table ? table->label.spread : 1)}};
  return stats;
}

void LogTrainer::await_save() {
  if (!saving_.valid()) return;
  if (const std::optional<CheckpointInfo> saved = saving_.get()) {
    newest_checkpoint_ = *saved;
  } else {
    saved_position_ = -1;
  }
}

void LogTrainer::start_save() {
  await_save();
  if (is_lost_ || !slot_.get()->is_live()) open();
  const std::shared_ptr<LoadedModel> model = slot_.get();
  model->session().save({.metadata = online_metadata(model->metadata(), progress_)});
}

void LogTrainer::begin_save() {
  start_save();
  saved_position_ = progress_.position();
  saving_ = std::async(std::launch::async, [this, session = &slot_.get()->session()] {
    try {
      session->wait_for_save();
      log_.trim(first_example_needed(folder_, options_.learning.keep_checkpoints));
      return std::optional{list_checkpoints(folder_).back()};
    } catch (const std::exception& error) {
      warn(fmt::format("{}; the next save will try again", error.what()));
      return std::optional<CheckpointInfo>{};
    }
  });
}

void LogTrainer::save_without_trimming() {
  await_save();
  if (!has_unsaved()) return;
  start_save();
  slot_.get()->session().wait_for_save();
  saved_position_ = progress_.position();
  newest_checkpoint_ = list_checkpoints(folder_).back();
}

void LogTrainer::save() {
  save_without_trimming();
  log_.trim(first_example_needed(folder_, options_.learning.keep_checkpoints));
}

void LogTrainer::roll_back(Checkpoint checkpoint, LaterExamples later) {
  await_save();
  OnlineProgress progress = OnlineProgress::restore(checkpoint.metadata);
  if (later == LaterExamples::skip) {
    progress.skipped += log_.end() - progress.position();
  } else if (progress.position() < log_.begin()) {
    fail(ErrorCode::failed_precondition,
         "the log no longer goes back to step {}, so what came after can only be skipped",
         checkpoint.step);
  }
  replace(std::move(checkpoint), progress);
}

void LogTrainer::swap_in(Checkpoint checkpoint) {
  while (pending() > 0) train_batch();
  replace(std::move(checkpoint), {progress_.trained, progress_.rejected, progress_.skipped});
}

/// The folder has one writer at a time, so a frozen copy predicts while it changes hands.
void LogTrainer::replace(Checkpoint checkpoint, OnlineProgress progress) {
  progress.learning_rate = progress_.learning_rate;
  std::shared_ptr<LoadedModel> stand_in = LoadedModel::frozen(checkpoint, options_);
  save_without_trimming();
  retire_for(std::move(stand_in));
  is_lost_ = true;
  try {
    install_checkpoint(folder_, std::move(checkpoint), progress, options_);
  } catch (const Error&) {
    open();  // The old model, before any example is checked against the stand-in.
    throw;
  }
  open();
}

void LogTrainer::retire_for(std::shared_ptr<LoadedModel> successor) {
  const std::shared_ptr<LoadedModel> old = slot_.exchange(std::move(successor));
  // The other owners are predictions in flight, which closing would cancel.
  while (old.use_count() > 1) std::this_thread::sleep_for(200us);
  old->session().close();
}

}  // namespace actorflow
