#include "apps/command/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "apps/command/describe.hpp"

namespace actorflow::command {
namespace {

using namespace std::chrono_literals;

bool can_redraw_lines() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 &&
         (terminal == nullptr || std::string_view{terminal} != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string as_clock(double seconds) {
  constexpr double too_long = 1000 * 3600;
  if (seconds >= too_long) return "over 1000 h";
  const auto whole = static_cast<int64_t>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string listed(Metrics metrics) {
  if (metrics.contains("log_loss")) metrics.erase("loss");  // They are one.
  std::vector<std::string> parts;
  for (const auto& [name, value] : metrics) parts.push_back(fmt::format("{} {:.4f}", name, value));
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string pace(const TrainProgress& progress) {
  return fmt::format("loss {:.4f}  {} examples/s", progress.loss,
                     with_commas(static_cast<int64_t>(progress.examples_per_second)));
}

std::string line(const TrainProgress& progress) {
  std::string text = fmt::format("epoch {}  step {}/{}  {}", progress.epoch, progress.step,
                                 progress.last_step, pace(progress));
  if (progress.validation.empty())
    return text + fmt::format("  {} left\n", as_clock(progress.seconds_left));
  return text + fmt::format("  validation {}{}\n", listed(progress.validation),
                            progress.best_so_far ? " (best)" : "");
}

std::string bar(const TrainProgress& progress) {
  const double done = static_cast<double>(progress.step) / static_cast<double>(progress.last_step);
  const std::string before = fmt::format("epoch {} {:3.0f}% [", progress.epoch, 100 * done);
  const std::string after =
      fmt::format("] {}  {} left", pace(progress), as_clock(progress.seconds_left));
  const size_t columns = terminal_width() - 1;
  const size_t width =
      std::min<size_t>(columns - std::min(columns, before.size() + after.size()), 40);
  std::string track(static_cast<size_t>(done * static_cast<double>(width)), '#');
  track.resize(width, '.');
  return (before + track + after).substr(0, columns);
}

/// With control characters escaped.
std::string shown_name(const std::string& name) {
  const std::string quoted = fmt::format("{:?}", name);
  return name.empty() ? quoted : quoted.substr(1, quoted.size() - 2);
}

std::string column_table(const std::vector<InferredColumn>& columns) {
  constexpr size_t most_features = 100;
  size_t width = std::string_view{"column"}.size();
  for (const InferredColumn& column : columns)
    width = std::max(width, std::min<size_t>(shown_name(column.name).size(), 32));
  const auto row = [&](std::string_view name, std::string_view type, std::string_view missing,
                       std::string_view detail) {
    return fmt::format("{:<{}}  {:<11}  {:>9}  {}\n", name, width, type, missing, detail);
  };
  std::string text = row("column", "type", "missing", "values");
  size_t features = 0;
  for (const InferredColumn& column : columns) {
    const bool is_used = column.role != ColumnRole::ignore;
    if (is_used && column.role != ColumnRole::label && ++features > most_features) continue;
    text += row(shown_name(column.name), is_used ? to_string(column.role) : "left out",
                with_commas(column.missing), column.detail);
  }
  if (features > most_features)
    text += fmt::format("and {} more, which the job file lists\n", features - most_features);
  return text;
}

std::string task_line(const InferredTable& table) {
  if (table.task == TableTask::regression) return "task: regression\n";
  if (table.task == TableTask::multiclass)
    return fmt::format("task: multiclass classification, of {} classes\n", table.classes);
  return fmt::format("task: binary classification, with {:?} as the positive class\n",
                     table.positive);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_{can_redraw_lines()} {}

void ProgressDisplay::write(const std::string& text) {
  const std::lock_guard lock{mutex_};
  std::cerr << (bar_showing_ ? "\r\033[K" : "") + text;
  bar_showing_ = !text.empty() && !text.ends_with('\n');
}

void ProgressDisplay::describe(const InferredTable& table) {
  write(fmt::format("{} rows of {}\n{}{}", with_commas(table.rows), table.format,
                    column_table(table.columns), task_line(table)));
  for (const std::string& note : table.notes) write("note: " + note + "\n");
}

void ProgressDisplay::name_job_file(const std::filesystem::path& file, bool edited) {
  write(edited ? fmt::format("using {}, with your edits\n", file.string())
               : fmt::format("the job is saved as {}, which you may edit\n", file.string()));
}

void ProgressDisplay::start(const TrainPlan& plan) {
  write(parameter_table(plan.layers));
  write(fmt::format("{} parameters, {} training and {} validation records, {} thread{}\n",
                    with_commas(plan.parameters), with_commas(plan.training_records),
                    with_commas(plan.validation_records), plan.threads,
                    plan.threads == 1 ? "" : "s"));
  if (!plan.distribution.empty()) note(plan.distribution);
  if (plan.resumed_from > 0)
    write(fmt::format("resuming from step {} in {}\n", plan.resumed_from, plan.folder.string()));
  last_shown_ = Clock::now();
}

void ProgressDisplay::step(const TrainProgress& progress) {
  curve_.add(progress.step, progress.step_loss);
  // A tiny table has hundreds of epochs in a second.
  const bool is_epoch_shown =
      progress.ends_epoch && (progress.epoch <= 10 || progress.step == progress.last_step ||
                              Clock::now() - last_epoch_shown_ >= 1s);
  if (is_epoch_shown) last_epoch_shown_ = Clock::now();
  const bool milestone = is_epoch_shown || !progress.validation.empty();
  if (!milestone && Clock::now() - last_shown_ < (on_terminal_ ? 100ms : 10'000ms)) return;
  write(milestone || !on_terminal_ ? line(progress) : bar(progress));
  last_shown_ = Clock::now();
}

void ProgressDisplay::evaluated(int64_t step, const Metrics& metrics) {
  write(fmt::format("evaluator: step {}  {}\n", step, listed(metrics)));
}

void ProgressDisplay::report_input(const TrainResult& result) {
  const InputStats& input = result.input;
  write(fmt::format(
      "input: read {} records and {} bytes, skipped {}; steps waited {:.2f} of {:.2f} s\n",
      with_commas(input.records), with_commas(input.bytes_read), with_commas(input.skipped),
      input.wait_seconds, result.seconds));
  // A short run is mostly the wait for its first batch.
  if (input.wait_seconds > std::max(result.seconds / 10, 0.2)) {
    warn(fmt::format(
        "steps waited for input {:.0f}% of the time. Uncompressed files, more --threads or "
        "data.stream = false may be faster",
        100 * input.wait_seconds / result.seconds));
  }
}

void ProgressDisplay::finish(const TrainResult& result) {
  write(curve_.draw());
  if (result.step > result.resumed_from) report_input(result);
  const std::string saved =
      fmt::format("step {} is saved in {}", result.step, result.folder.string());
  if (result.ending == TrainResult::Ending::interrupted) {
    write(fmt::format("interrupted: {}; run the same command to go on\n", saved));
  } else if (result.ending == TrainResult::Ending::stopped_early) {
    write(fmt::format("stopped early, since validation no longer improves: {}\n", saved));
  } else if (result.step == result.resumed_from) {
    write(fmt::format("nothing left to train: {}; raise --epochs or --steps to go on\n", saved));
  } else {
    write(fmt::format("finished: {}\n", saved));
  }
  if (result.metrics.empty()) return;
  const std::string which =
      result.tested_step == result.step
          ? ""
          : fmt::format(" (the best checkpoint, step {})", result.tested_step);
  write(fmt::format("test {}{}\n", listed(result.metrics), which));
}

}  // namespace actorflow::command
