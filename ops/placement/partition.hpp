// Cutting a placed step into a piece for each device.
#pragma once

#include <set>

#include <actorflow/passes.hpp>

#include "ops/placement/placer.hpp"

namespace actorflow {

struct GraphPiece {
  size_t device = 0;
  GraphDef graph{};
  /// Which of the step's feeds and fetches it has, and their names in `graph`.
  std::vector<int64_t> feeds{};
  std::vector<std::string> feed_names{};
  std::vector<int64_t> fetches{};
  std::vector<std::string> fetch_names{};
  std::vector<std::string> targets{};
  /// The devices that it sends to or receives from.
  std::set<size_t> peers{};
  /// Set if it commits when the arbiter says so, and then only: the channel of that signal.
  std::optional<int64_t> commit_channel{};
};

struct Partition {
  /// In order of device.
  std::vector<GraphPiece> pieces;
  /// In a training step, the device that commits first, once every piece has done all that can
  /// fail. Its commit is the step's.
  std::optional<size_t> arbiter{};
  /// Those with updates, or with nodes that depend on one.
  std::set<size_t> late_devices{};
  /// Whether such a node may take any time.
  bool waits_after_commit = false;
};

struct PartitionOptions {
  const std::vector<DeviceName>& devices;
  const CostModel& costs;
  /// As in `SessionOptions`.
  bool compress_floats = false;
};

/// What `program` runs, with the placeholders of its feeds, in id order.
std::vector<const Node*> nodes_to_place(const Program& program);

/// `program` is pruned, and `device_of` is from `place` on its `nodes_to_place`. A tensor gets one
/// Send and one Recv for each other device that uses it. Both run whether it is dead or alive, and
/// in every iteration of their loop, so a step that succeeds leaves no tensor unclaimed.
Partition partition(const Program& program, const DeviceOfNode& device_of,
                    const PartitionOptions& options);

}  // namespace actorflow
