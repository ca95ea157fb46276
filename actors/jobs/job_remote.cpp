#include "actors/jobs/job_remote.hpp"

#include "actors/cluster/cluster_state.hpp"
#include "schema/fail.hpp"
#include "storage/file.hpp"

namespace actorflow {

JobRemote::JobRemote(const JobFile& job, const TrainOptions& options, const Session& session,
                     const std::optional<Cluster>& cluster, JobControls controls)
    : job_{job},
      options_{options},
      console_{session.runtime(), cluster ? &detail::ClusterState::of(*cluster) : nullptr,
               completed(std::move(controls))} {
  if (options.attachable)
    endpoint_.emplace(job.folder, false, std::bind_front(&Console::answer, &console_),
                      options.on_warning);
}

JobControls JobRemote::completed(JobControls controls) {
  controls.status = [this] { return status(); };
  controls.between_steps = [this](const std::function<void()>& action) { gate_.call(action); };
  controls.pause = [this](bool paused) { gate_.set_paused(paused); };
  controls.is_tracing = [this] { return is_tracing_.load(); };
  controls.folder = job_.folder;
  return controls;
}

void JobRemote::show(const TrainProgress& progress, std::optional<double> learning_rate) {
  const std::lock_guard lock{mutex_};
  progress_ = progress;
  learning_rate_ = learning_rate;
}

Report JobRemote::status() {
  const std::lock_guard lock{mutex_};
  return {{"state", "step", "last_step", "epoch", "loss", "examples_per_second", "learning_rate"},
          {{gate_.is_paused() ? "paused" : "training", progress_.step, progress_.last_step,
            progress_.epoch, progress_.loss, progress_.examples_per_second,
            learning_rate_ ? fmt::format("{}", *learning_rate_) : "default"}}};
}

int64_t JobRemote::steps_until_trace(int64_t step) const {
  if (!options_.trace || step >= options_.trace->last) return INT64_MAX;
  return std::max<int64_t>((is_tracing_ ? options_.trace->last : options_.trace->first - 1) - step,
                           1);
}

void JobRemote::tend_trace(int64_t step, bool is_last) {
  if (!options_.trace) return;
  const auto [first, last] = *options_.trace;
  if (!is_tracing_ && !is_last && step + 1 >= first && step < last) {
    // A validation among them is many more steps.
    console_.survey().start_trace(last - step + 1000);
    is_tracing_ = true;
  } else if (is_tracing_ && (step >= last || is_last)) {
    is_tracing_ = false;
    const std::filesystem::path file = job_.folder / "trace.json";
    try {
      const Trace trace = console_.survey().finish_trace();
      write_file(file, trace.to_json());
      if (options_.on_trace) options_.on_trace(file, to_text(trace.summary()));
    } catch (const Error& error) {
      if (options_.on_warning) options_.on_warning(error.what());
    }
  }
}

}  // namespace actorflow
