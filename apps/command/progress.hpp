#pragma once

#include <chrono>
#include <mutex>

#include <actorflow/table_job.hpp>

#include "apps/command/loss_curve.hpp"

namespace actorflow::command {

/// Tells on stderr how training goes: a line for each epoch and validation, and between them a
/// progress bar on a terminal, or a line every ten seconds elsewhere. Thread-safe.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  /// Erases the bar.
  ~ProgressDisplay() { write(""); }

  void describe(const InferredTable& table);
  void name_job_file(const std::filesystem::path& file, bool edited);
  void start(const TrainPlan& plan);
  void step(const TrainProgress& progress);
  void evaluated(int64_t step, const Metrics& metrics);
  void note(const std::string& text) { write(text + "\n"); }
  void finish(const TrainResult& result);
  void warn(const std::string& message) { write("warning: " + message + "\n"); }

 private:
  using Clock = std::chrono::steady_clock;

  /// Takes the place of the bar, if that is showing.
  void write(const std::string& text);
  void report_input(const TrainResult& result);

  bool on_terminal_;
  LossCurve curve_;
  Clock::time_point last_shown_ = Clock::now();
  Clock::time_point last_epoch_shown_ = Clock::now();
  std::mutex mutex_;
  bool bar_showing_ = false;
};

}  // namespace actorflow::command
