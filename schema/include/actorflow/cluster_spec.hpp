#pragma once

#include <map>
#include <vector>

#include <actorflow/device_name.hpp>

namespace actorflow {

/// One process of a cluster.
struct TaskName {
  std::string job;
  int index = 0;

  /// From "worker:1".
  static TaskName parse(std::string_view text);
  std::string to_string() const;
  /// Its CPU device of this number.
  DeviceName device(int number = 0) const { return {job, 0, index, "CPU", number}; }

  bool operator==(const TaskName&) const = default;
};

/// The tasks of a cluster, and where each listens.
struct ClusterSpec {
  /// By job, a "host:port" for each task. The jobs with a meaning are "chief", "worker", "ps" and
  /// "evaluator".
  std::map<std::string, std::vector<std::string>> jobs{};

  /// From a JSON object of lists, or from "ps=a:1;worker=b:1,c:1". Throws unless it is valid.
  static ClusterSpec parse(std::string_view text);
  /// As JSON.
  std::string to_string() const;
  /// Throws if a name or an address is malformed, or two tasks have one address.
  void validate() const;

  bool empty() const { return tasks().empty(); }
  int count(const std::string& job) const;
  /// By job name, and then by index.
  std::vector<TaskName> tasks() const;
  /// Those that train: the chief, if there is such a job, and then the workers.
  std::vector<TaskName> workers() const;
  /// The first of `workers`, or else of `tasks`.
  TaskName chief() const;
  /// Throws `not_found`, listing the tasks that there are.
  const std::string& address(const TaskName& task) const;

  bool operator==(const ClusterSpec&) const = default;
};

/// What the environment variable `TF_CONFIG` tells.
struct TfConfig {
  ClusterSpec cluster;
  std::optional<TaskName> task{};

  static TfConfig parse(std::string_view json);
  /// Nothing if the variable is unset, is empty or names no cluster.
  static std::optional<TfConfig> from_environment();
};

}  // namespace actorflow
