#pragma once

#include <actorflow/cluster.hpp>

namespace actorflow::test {

/// The tasks of a cluster, all in this process, joined by real TCP on loopback.
class TestCluster {
 public:
  /// `adjust` may change each task's options, which have one thread.
  explicit TestCluster(const std::map<std::string, int>& tasks_by_job,
                       std::function<void(ClusterOptions&)> adjust = {});

  TestCluster(const TestCluster&) = delete;
  TestCluster& operator=(const TestCluster&) = delete;
  ~TestCluster();

  const ClusterSpec& spec() const { return spec_; }
  /// Such as "worker:1".
  const Cluster& operator[](const std::string& task) const { return tasks_.at(task); }
  const Cluster& chief() const { return (*this)[spec_.chief().to_string()]; }
  /// A new process that is no task.
  Cluster client() const;
  /// Ends a task, of which no other copy may live.
  void end(const std::string& task) { tasks_.erase(task); }
  /// Starts one that has ended, afresh and at the same address.
  void start(const std::string& task);
  /// By all the tasks together.
  Traffic sent() const;

 private:
  ClusterOptions options_for(const std::optional<TaskName>& task, int socket) const;

  ClusterSpec spec_;
  std::function<void(ClusterOptions&)> adjust_;
  /// By task. Holding them keeps their ports from other tests.
  std::map<std::string, int> sockets_;
  std::map<std::string, Cluster> tasks_;
};

}  // namespace actorflow::test
