#pragma once

#include <condition_variable>
#include <thread>

#include "apps/command/cluster.hpp"
#include "apps/command/task_list.hpp"

namespace actorflow::command {

struct LocalClusterOptions {
  /// Its `local` says which tasks there are. Its `task`, if any, is the one that this process is.
  ClusterArguments cluster;
  /// For each worker. It multiplies the worker's threads.
  int devices = 1;
  /// For tasks.json, which is not written if this is empty.
  std::filesystem::path folder{};
};

/// Tasks as `actorflow node` processes on loopback. None outlives this object, or the thread that
/// made it, however that ends.
class LocalCluster {
 public:
  explicit LocalCluster(const LocalClusterOptions& options);
  LocalCluster(const LocalCluster&) = delete;
  LocalCluster& operator=(const LocalCluster&) = delete;
  ~LocalCluster();

  /// Calls `work` with this process's place in the cluster, and then stops the tasks. If one of
  /// them ends first, `work` is asked to stop, and that task's end is the error that is thrown.
  /// Should `work` not return soon after, the process exits with that error.
  void run(const std::function<void(const Cluster&, const std::stop_token&)>& work);

 private:
  struct Child {
    LocalTask task;
    bool running = true;
    std::jthread watcher{};
  };

  void start(const LocalClusterOptions& options);
  void watch(Child& child);
  /// These two need the lock.
  bool has_children() const;
  void kill_children() const;
  /// Kills those that have not ended within `grace`.
  void end_children(std::chrono::milliseconds grace);
  /// No later end of a task is a loss. Throws if there was one before, or is within `grace`.
  void finish(std::chrono::milliseconds grace = {});

  std::optional<TaskList> list_;
  std::optional<Cluster> cluster_;
  std::stop_source stop_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::string> loss_;
  bool finished_ = false;
  std::vector<std::unique_ptr<Child>> children_;
};

}  // namespace actorflow::command
