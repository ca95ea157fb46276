// Running the placer on a graph, for devices that need not exist.
#pragma once

#include <set>

#include <actorflow/placement.hpp>

#include "ops/placement/placer.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {

/// Home is worker 0, if there is one.
inline PlacerOptions devices_of(const std::map<std::string, int>& tasks_by_job, int per_task = 1) {
  PlacerOptions options;
  for (const auto& [job, count] : tasks_by_job) {
    if (job == "worker") options.home = options.devices.size();
    for (int i = 0; i < count * per_task; ++i) {
      options.devices.push_back(TaskName{job, i / per_task}.device(i % per_task));
    }
  }
  return options;
}

class PlacedGraph {
 public:
  PlacedGraph(std::vector<const Node*> nodes, PlacerOptions options)
      : nodes_{std::move(nodes)},
        options_{std::move(options)},
        placement_{place(nodes_, options_)} {}
  PlacedGraph(const Graph& graph, PlacerOptions options)
      : PlacedGraph{nodes_of(graph), std::move(options)} {}

  const std::vector<const Node*>& nodes() const { return nodes_; }
  const Placement& placement() const { return placement_; }
  double seconds() const { return simulate(nodes_, placement_.device_of, options_); }

  const DeviceName& device(const Node& node) const {
    return options_.devices.at(placement_.device_of.at(&node));
  }
  /// Such as "ps:1".
  std::string task(const Node& node) const {
    return TaskName{*device(node).job, *device(node).task}.to_string();
  }
  std::string task(const Operation& operation) const { return task(GraphAccess::node(operation)); }
  /// Of the nodes whose names begin so.
  std::set<std::string> tasks(std::string_view prefix = "") const {
    std::set<std::string> found;
    for (const Node* node : nodes_) {
      if (node->def.name.starts_with(prefix)) found.insert(task(*node));
    }
    return found;
  }

 private:
  std::vector<const Node*> nodes_;
  PlacerOptions options_;
  Placement placement_;
};

/// What `build` gives under a device scope.
template <class Build>
auto on_device(Graph& graph, std::string_view device, const Build& build) {
  const auto scope = graph.device_scope(device);
  return build();
}

}  // namespace actorflow::test
