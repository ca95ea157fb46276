// Sharing a dataset out: its records among replicas, and each replica's batch among its devices.
#pragma once

#include <actorflow/dataset.hpp>

namespace actorflow {
namespace detail {
struct Distribution;
class WorkerState;
}  // namespace detail

enum class ShardPolicy {
  /// `file` if that gives even shares, else `range` if the source allows it, else `data`.
  automatic,
  /// Replica r reads the files whose number is r, modulo the replicas.
  file,
  /// Each reads everything, and keeps its share.
  data,
  /// Each reads only its own run of the records, across the files. The runs differ by at most one.
  range,
  /// Each gets every record.
  off,
};

/// "AUTO", "FILE", "DATA", "RANGE" or "OFF".
std::string_view to_string(ShardPolicy policy);
/// From those names, in any letter case.
ShardPolicy parse_shard_policy(std::string_view name);

struct ShardDecision {
  /// Never `automatic`.
  ShardPolicy policy = ShardPolicy::off;
  /// A sentence that says what was chosen, and why.
  std::string reason{};
  /// What it wastes or how uneven it is. Empty if there is nothing to warn of.
  std::string warning{};
};

struct DistributeOptions {
  /// The logical shares of a global batch. Any worker can read any of them.
  int replicas = 1;
  int devices_per_replica = 1;
  ShardPolicy policy = ShardPolicy::automatic;
  /// Is told the decision's reason, and then its warning.
  WarningHandler on_decision{};
};

/// What a function that builds one replica's pipeline is told.
struct InputContext {
  int num_input_pipelines = 1;
  int input_pipeline_id = 0;
  /// The devices of all pipelines together.
  int num_replicas_in_sync = 1;

  /// The batch of one device. Throws if `global_batch_size` does not divide.
  int64_t get_per_replica_batch_size(int64_t global_batch_size) const;
};

/// One device's part of a step.
struct DeviceBatch {
  int replica = 0;
  int device = 0;
  /// With no rows, if the replica has run out.
  Tensors values{};
  int64_t records = 0;
  /// Its share of the step's records. The weighted sum of the devices' mean losses, or of their
  /// gradients, is the mean over the global batch. A batch with a weight of 0 has no mean.
  double weight = 0;
};

/// Adds up a number over all the workers, each of which calls it in the same turn. Through it, one
/// that fails also makes the others fail.
using WorkerSum = std::function<int64_t(int64_t)>;

struct WorkerOptions {
  /// Its position is from `WorkerIterator::position`, and brings each replica's seed with it.
  IteratorOptions iterator{};
  /// Those that this worker reads. Empty is all.
  std::vector<int> replicas{};
  /// It is needed unless one worker reads every replica.
  WorkerSum sum_over_workers{};
};

/// One worker's pass over a distributed dataset. Every worker's epochs end on the same step.
class WorkerIterator {
 public:
  explicit WorkerIterator(std::unique_ptr<detail::WorkerState> state);
  WorkerIterator(WorkerIterator&& other) noexcept;
  WorkerIterator& operator=(WorkerIterator&& other) noexcept;
  ~WorkerIterator();

  /// A batch for each device of each of its replicas, or nothing once all replicas have run out.
  std::optional<std::vector<DeviceBatch>> next();
  /// That of the last step, from 0.
  int64_t epoch() const;
  /// Of each of its replicas. The positions of all workers, joined in any order, restore any
  /// worker, whichever replicas it has then.
  InputPosition position() const;
  /// By replica.
  std::map<int, InputStats> stats() const;

 private:
  std::unique_ptr<detail::WorkerState> state_;
};

class DistributedDataset {
 public:
  explicit DistributedDataset(std::shared_ptr<const detail::Distribution> state);

  int replicas() const;
  const ShardDecision& decision() const;
  /// One replica's batches, in epochs that do not wait for the other replicas'.
  Dataset replica(int index) const;
  WorkerIterator iterator(const WorkerOptions& options = {}) const;
  /// The same steps as a dataset, for an `Input`. An element has, for each device in turn, the
  /// tensors of its batch and then its weight, as a float32 scalar.
  Dataset for_worker(const std::vector<int>& replicas = {},
                     const WorkerSum& sum_over_workers = {}) const;

 private:
  std::shared_ptr<const detail::Distribution> state_;
};

/// The last `batch` or `padded_batch` of `dataset` gives the global batch. Its source is sharded,
/// so that each record comes once in each epoch, and a `repeat` is moved to the outside, so that
/// epochs end together. Throws if the policy cannot be used.
DistributedDataset distribute_dataset(const Dataset& dataset, const DistributeOptions& options);

/// `build` shards and batches for itself: each device takes an element of its pipeline in turn.
DistributedDataset distribute_datasets_from_function(
    const std::function<Dataset(const InputContext&)>& build, const DistributeOptions& options);

/// A sentence about shares that differ by over a tenth in records, bytes or waiting; else empty.
std::string describe_skew(const std::map<int, InputStats>& shares);

}  // namespace actorflow
