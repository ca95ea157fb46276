#pragma once

#include <actorflow/strategy.hpp>

#include "tests/support/support.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {

using TaskCounts = std::map<std::string, int>;

inline void one_thread_on_each_of(int devices, ClusterOptions& options) {
  options.devices = options.threads = devices;
}

/// The largest distance between two variables of one name.
inline double distance(const NamedTensors& a, const NamedTensors& b) {
  REQUIRE(a.size() == b.size());
  double worst = 0;
  for (const auto& [name, value] : a) worst = std::max(worst, distance(value, b.at(name)));
  return worst;
}

/// A strategy with its cluster and its session. With no tasks, it is one process.
struct RunningStrategy {
  RunningStrategy(const TrainingModel& model, const TaskCounts& counts, StrategyOptions options,
                  SessionOptions opening = {}) {
    const auto adjust = [devices = options.devices](ClusterOptions& task) {
      one_thread_on_each_of(devices, task);
    };
    if (!counts.empty()) options.cluster = tasks.emplace(counts, adjust).spec();
    strategy.emplace(model, options);
    for (const TaskName& task : options.cluster.tasks())
      (*tasks)[task.to_string()].provide_inputs(strategy->graph());
    if (tasks) {
      opening.cluster = tasks->chief();
    } else if (options.devices > 1) {
      opening.cluster = Cluster{{.devices = options.devices, .threads = options.devices}};
    } else {
      opening.runtime = Runtime{1};
    }
    opening.compress_floats = strategy->compresses_floats();
    strategy->start(session.emplace(strategy->graph(), opening));
  }

  std::vector<StepOutcome> run(int64_t steps, StrategyRun options = {}) {
    std::vector<StepOutcome> outcomes;
    options.on_step = [&, then = options.on_step](const StepOutcome& outcome) {
      outcomes.push_back(outcome);
      if (then) then(outcome);
    };
    strategy->run(*session, steps, options);
    return outcomes;
  }
  NamedTensors weights() { return session->snapshot().variables; }

  std::optional<TestCluster> tasks;
  std::optional<Strategy> strategy;
  std::optional<Session> session;
};

}  // namespace actorflow::test
