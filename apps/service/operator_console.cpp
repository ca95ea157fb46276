#include "apps/service/operator_console.hpp"

#include <cmath>
#include <condition_variable>

#include <actorflow/event_writer.hpp>

#include "actors/cluster/cluster_state.hpp"
#include "apps/service/reports.hpp"
#include "schema/fail.hpp"

namespace actorflow::service {
namespace {

Report status_of(const Model& model) {
  const LearningStats stats = model.stats();
  const auto loss = stats.quality.find("loss");
  const char* state = stats.is_paused ? "paused" : "learning";
  return {{"state", "step", "accepted", "trained", "pending", "loss", "learning_rate"},
          {{stats.failure.empty() ? state : "held up", stats.step, stats.accepted, stats.trained,
            stats.pending, loss == stats.quality.end() ? NAN : loss->second,
            fmt::format("{}", stats.learning_rate)}}};
}

JobControls controls_of(const std::filesystem::path& folder, const Model* model,
                        std::function<void()> shut_down) {
  JobControls controls{.shut_down = std::move(shut_down)};
  if (model == nullptr) return controls;
  controls.status = [model] { return status_of(*model); };
  controls.pause = [model](bool paused) { model->pause(paused); };
  controls.save = [model] { model->save(); };
  // A rollback to the present gives the same weights a new step.
  controls.prepare_to_assign = [model] {
    model->save();
    model->roll_back(model->stats().checkpoint_step, LaterExamples::replay);
    return true;
  };
  controls.set_learning_rate = [model](std::optional<double> rate) {
    model->set_learning_rate(rate);
  };
  controls.roll_back = [model](int64_t step, const std::string& later) {
    require(!later.empty(),
            "say what becomes of the examples since: `rollback {0} replay` or `rollback {0} skip`",
            step);
    model->roll_back(step, later == "skip" ? LaterExamples::skip : LaterExamples::replay);
  };
  controls.folder = folder;
  return controls;
}

void write_summaries(const std::stop_token& stop, const std::filesystem::path& folder,
                     const Model& model) try {
  constexpr std::chrono::seconds interval{5};
  const int64_t first_step = model.step();
  std::optional<EventWriter> events;
  std::mutex mutex;
  std::unique_lock lock{mutex};
  for (int64_t written = first_step; !stop.stop_requested();) {
    std::condition_variable_any{}.wait_for(lock, stop, interval, [] { return false; });
    const LearningStats stats = model.stats();
    if (std::exchange(written, stats.step) >= stats.step) continue;
    if (!events) events.emplace(folder / "tensorboard" / "stream", first_step + 1);
    for (const auto& [name, value] : stats.quality) events->scalar(name, value, stats.step);
  }
} catch (const std::exception& error) {
  log_warning(fmt::format("no more is written for TensorBoard: {}", error.what()));
}

}  // namespace

OperatorConsole::OperatorConsole(const std::filesystem::path& folder, const Model* model,
                                 const Runtime& runtime, const std::optional<Cluster>& cluster,
                                 std::function<void()> shut_down)
    : console_{runtime, cluster ? &detail::ClusterState::of(*cluster) : nullptr,
               controls_of(folder, model, std::move(shut_down))},
      // Any number of services that only predict may share a folder with one that learns.
      endpoint_{folder, model == nullptr, std::bind_front(&Console::answer, &console_),
                log_warning} {
  if (model != nullptr) summaries_ = std::jthread{write_summaries, folder, *model};
}

}  // namespace actorflow::service
