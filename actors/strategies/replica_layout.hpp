#pragma once

#include <actorflow/strategy.hpp>

namespace actorflow {

/// Which device does what. Nothing else in a strategy knows the cluster.
struct ReplicaLayout {
  /// Throws if the options do not go together.
  static ReplicaLayout of(const StrategyOptions& options);

  /// Of the model: the replicas, and then the backups.
  int copies() const { return static_cast<int>(device_of_copy.size()); }
  /// Those that run a copy, each once.
  std::vector<DeviceName> busy_devices() const;

  int replicas = 1;
  std::vector<DeviceName> device_of_copy{};
  std::vector<double> sleep_of_copy{};
  /// By replica. An empty name is the session's own process.
  std::vector<DeviceName> device_of_input{};
  /// Where variables may go.
  std::vector<DeviceName> servers{};
  std::string description{};
};

bool on_one_task(const DeviceName& a, const DeviceName& b);

}  // namespace actorflow
