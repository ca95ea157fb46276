// A step in simulated time.
#pragma once

#include <set>

#include "ops/placement/node_positions.hpp"
#include "ops/placement/placer.hpp"

namespace actorflow {

/// Each device runs one node at a time, in the order given, and a tensor goes to a device once.
class StepSimulation {
 public:
  StepSimulation(const NodePositions& nodes, const PlacerOptions& options);

  /// Its inputs that have not run count as being there.
  void run(size_t node, size_t device);
  std::optional<size_t> device_of(size_t node) const { return runs_[node].device; }
  /// When all has run, and the outputs of the nodes without users are at home.
  double end() const;

  /// Where an edge's value is. Nothing if it is yet to be placed, or can be had anywhere for free.
  std::optional<size_t> source_of(Edge edge) const;
  /// What it costs to bring the node's inputs that are not there yet.
  double inbound_seconds(size_t node, size_t device) const;
  double earliest_start(size_t node, size_t device) const;
  double free_from(size_t device) const { return free_from_[device]; }
  /// For bytes that leave the node's device in the course of a step.
  double transfer_seconds(const Node& node, double bytes, size_t from, size_t to) const;

  double compute_seconds(size_t node) const { return runs_[node].seconds; }
  double bytes(Edge edge) const { return costs_.bytes(edge); }
  double output_bytes(const Node& node) const;
  /// A number for each task, from 0.
  size_t task_of(size_t device) const { return tasks_[device]; }

 private:
  struct NodeRun {
    double seconds = 0;
    std::optional<size_t> device{};
    double end = 0;
  };

  double inputs_ready(size_t node, size_t device) const;

  const NodePositions& nodes_;
  const CostModel& costs_;
  size_t home_;
  std::vector<size_t> tasks_;
  std::vector<double> free_from_;
  std::vector<NodeRun> runs_;
  std::set<std::pair<Edge, size_t>> sent_;
};

}  // namespace actorflow
