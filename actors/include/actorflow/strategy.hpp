// Data-parallel training: from a model that is built once, a graph that trains it on many devices.
#pragma once

#include <actorflow/distribute.hpp>
#include <actorflow/ops/input.hpp>
#include <actorflow/optimizers.hpp>
#include <actorflow/session.hpp>

namespace actorflow {
namespace detail {
class StrategyState;
}

/// Under each, a step is one update, from one batch of the input's size.
enum class StrategyKind {
  /// The replicas split each batch, and their gradients are added up where the variables are.
  sync,
  /// The replicas take turns at whole batches, and each applies its gradient by itself.
  async,
  /// As `sync`, with the same results, but each device has a mirror of every variable.
  allreduce,
};

std::string_view to_string(StrategyKind kind);

/// Makes a straggler, to measure with.
struct InjectedSleep {
  /// Its position in `ClusterSpec::workers`, or the number of a device if there is no cluster.
  int worker = 0;
  /// Before each gradient that it computes.
  double seconds = 0;
};

struct StrategyOptions {
  StrategyKind kind = StrategyKind::sync;
  /// Empty is this process alone.
  ClusterSpec cluster{};
  /// Tasks of it that the session will not have. The other workers run their replicas.
  std::vector<TaskName> absent{};
  /// How many CPU devices of each worker to use.
  int devices = 1;
  /// 0 is one for each device that is no backup. Results depend on it, and not on the cluster.
  int replicas = 0;
  /// For `sync`: so many more gradients are computed than a step waits for.
  int backup_workers = 0;
  /// With backups, the session's own process reads the inputs, so that no step needs any one
  /// worker. This leaves them with the workers, for an input that is too much for one task.
  bool workers_read = false;
  /// How many steps may run at once: of each replica under `async`, and in all under `sync`.
  int steps_in_flight = 1;
  /// The most updates that may come between a step's reads and its own update.
  std::optional<int> staleness{};
  /// Whether gradients, and weights on their way from a server, travel as bfloat16.
  bool compress = false;
  /// With `data`, every replica reads all of the input, and together they see the very batches that
  /// one process would. For the others, the dataset must repeat, and is counted first.
  ShardPolicy shard = ShardPolicy::data;
  std::optional<InjectedSleep> sleep{};
  /// Is told of shards that are uneven.
  WarningHandler on_warning{};
};

/// A model as one process would train it.
struct TrainingModel {
  /// From `Input::next`, on a dataset of global batches.
  Outputs batch;
  /// The mean over the batch.
  Output loss;
  /// It is called once, and adds to the model's graph.
  std::function<Operation(const Gradients&)> optimizer;
  /// They run once with each step.
  Targets updates{};
  /// What training steps will be fed, unless it is a placeholder.
  Outputs fed{};
};

/// One committed step.
struct StepOutcome {
  int64_t records = 0;
  /// The mean over those records.
  double loss = 0;
  /// The other steps that were in flight at some time during it, which bounds its staleness.
  int overlapping_steps = 0;
  /// Batches that came too late for it, and were queued again.
  int late_batches = 0;
};

struct StrategyRun {
  /// For every step and every replica. The tensors are those of the model.
  Feeds feeds{};
  /// Is called on the caller's thread, while later steps may be in flight.
  std::function<void(const StepOutcome&)> on_step{};
  /// Ends the run once the batches that were begun, and all before them, are trained.
  std::stop_token stop{};
};

/// Copies a model for each replica, and drives the steps of one session at a time. Every process
/// that is to read an input builds the same one, and gives `graph` to `Cluster::provide_inputs`.
/// Not thread-safe.
class Strategy {
 public:
  Strategy(const TrainingModel& model, const StrategyOptions& options);
  Strategy(Strategy&& other) noexcept;
  Strategy& operator=(Strategy&& other) noexcept;
  ~Strategy();

  /// The one to open the session on. It has every node that the model's graph had, under the same
  /// name, so its checkpoints hold the same variables.
  const Graph& graph() const;
  /// The same tensor in `graph`. What is no part of training runs on the first worker.
  Output operator[](const Output& of_model) const;
  /// For `SessionOptions::compress_floats`.
  bool compresses_floats() const;

  int replicas() const;
  /// By replica.
  const std::vector<Input>& inputs() const;
  /// A sentence on how the work is shared.
  const std::string& description() const;

  /// Call it before `run`, once the variables have values, and again if you assign to any.
  void start(Session& session);
  /// Trains on the next `steps` batches. When it returns, every record that was taken from an input
  /// has been trained, so that is the time to validate and to save. If the input ends first, it
  /// throws `out_of_range` after the last batch.
  void run(Session& session, int64_t steps, const StrategyRun& options = {});

 private:
  std::unique_ptr<detail::StrategyState> state_;
};

}  // namespace actorflow
