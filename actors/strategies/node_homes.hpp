#pragma once

#include "actors/strategies/replica_layout.hpp"
#include "actors/strategies/step_anatomy.hpp"

namespace actorflow {

/// The device of each of a model's own nodes. Variables are spread over the servers by their bytes.
/// What initialises or updates one is with it, and the rest is with the first replica.
class NodeHomes {
 public:
  /// With `obeys_model`, a node whose device scope names a job stays there.
  NodeHomes(const StepAnatomy& step, const ReplicaLayout& layout, bool obeys_model);

  const DeviceName& of(const ResourceInfo& variable) const { return variables_.at(variable.name); }
  /// In a copy that runs on `worker`.
  DeviceName of(const Node& node, const DeviceName& worker) const;

 private:
  std::optional<DeviceName> asked_by(const Node& node) const;
  void spread_variables(const NodeList& nodes, const std::vector<DeviceName>& servers);
  void keep_near_variables(const NodeList& nodes);

  bool obeys_model_;
  std::map<std::string, DeviceName> variables_;
  std::unordered_map<const Node*, DeviceName> near_variables_;
};

}  // namespace actorflow
