#pragma once

#include <future>

#include "actors/online/loaded_model.hpp"
#include "actors/online/progress.hpp"
#include "storage/example_log.hpp"

namespace actorflow {

/// Trains the model in a slot on a log's examples, and keeps its checkpoints. Not thread-safe.
///
/// Whatever fails, the newest checkpoint and the log after it make up the model. So every change
/// of model is a new checkpoint, and every recovery is a restore.
class LogTrainer {
 public:
  LogTrainer(std::filesystem::path folder, const ModelOptions& options, ModelSlot& slot,
             ExampleLog& log);

  const OnlineProgress& progress() const { return progress_; }
  int64_t pending() const { return log_.end() - progress_.position(); }
  /// Whether the session has to be opened again before anything else.
  bool is_lost() const { return is_lost_; }
  bool has_unsaved() const { return progress_.position() != saved_position_; }
  /// From `begin_save`, until `stats` has seen it end.
  bool is_saving() const { return saving_.valid(); }
  /// Its `failure` is left empty.
  LearningStats stats();

  /// Puts the folder's newest checkpoint in the slot, to train.
  void open();
  /// For when a step of `model` has found a task gone.
  void note_loss(const LoadedModel* model);
  /// Some of the pending examples, of which there must be any.
  void train_batch();

  void set_learning_rate(std::optional<double> rate);
  /// For a change that came by another way than training.
  void mark_unsaved();
  /// A failure in the background is a warning, and leaves the state unsaved.
  void begin_save();
  /// Durable on return.
  void save();
  void roll_back(Checkpoint checkpoint, LaterExamples later);
  /// After it has trained on what is pending.
  void swap_in(Checkpoint checkpoint);

 private:
  void train_on(const Tensors& examples);
  void reject(int64_t count, std::string_view reason);
  void start_save();
  void await_save();
  void save_without_trimming();
  void replace(Checkpoint checkpoint, OnlineProgress progress);
  double learning_rate(const LoadedModel& model) const;
  void retire_for(std::shared_ptr<LoadedModel> successor);
  void align_with_log();
  void warn(const std::string& message) const;

  std::filesystem::path folder_;
  const ModelOptions& options_;
  ModelSlot& slot_;
  ExampleLog& log_;
  OnlineProgress progress_;
  bool is_lost_ = false;
  std::chrono::steady_clock::time_point next_rejection_warning_;

  int64_t saved_position_ = 0;
  CheckpointInfo newest_checkpoint_;
  /// Gives nothing if the save in the background has failed.
  std::future<std::optional<CheckpointInfo>> saving_;
};

}  // namespace actorflow
