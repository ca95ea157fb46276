#pragma once

#include <actorflow/session.hpp>

namespace actorflow {

[[noreturn]] void fail_for_divergence(int64_t step, const std::string& sign);
bool is_divergence(const Error& error);

/// When a job's checkpoints are written, and what becomes of a save that fails.
class JobSaver {
 public:
  /// `session` may be replaced in place.
  JobSaver(Session& session, bool is_on_cluster, WarningHandler warn)
      : session_{session}, is_on_cluster_{is_on_cluster}, warn_{std::move(warn)} {}

  /// For a session that has begun from its folder.
  void note_restored();
  /// The last save may not have ended.
  void note_interruption() { saved_whole_ = false; }
  bool has_saved(int64_t step) const { return saved_step_ == step; }

  /// In the background. A checkpoint that is to predict must be `whole`: all in the job's own
  /// folder.
  void save(int64_t step, Attrs metadata, std::optional<double> score, bool whole);
  /// Durable on return. Unless `anew`, one that has been saved whole will do.
  void save_now(int64_t step, const Attrs& metadata, bool whole, bool anew);
  /// Waits for the last save. The earlier checkpoints are whole, and a later one may find room.
  void warn_if_save_fails();

 private:
  /// Returns why the last save failed, unless that is because training has diverged.
  std::optional<Error> await_save();

  Session& session_;
  bool is_on_cluster_;
  WarningHandler warn_;
  std::optional<int64_t> saved_step_;
  std::optional<double> saved_score_;
  bool saved_whole_ = true;
};

}  // namespace actorflow
