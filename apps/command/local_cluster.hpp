#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "apps/command/cluster.hpp"
#include "apps/command/loopback_ports.hpp"
#include "apps/command/task_list.hpp"

namespace actorflow::command {

struct LocalClusterOptions {
  /// Its `local` says which tasks there are. Its `task`, if any, is the one that this process is.
  ClusterArguments cluster;
  /// For each worker. It multiplies the worker's threads.
  int devices = 1;
  /// For tasks.json, which is not written if this is empty.
  std::filesystem::path folder{};
  /// Of one task in a row, with no step further than before.
  int max_restarts = 0;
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
  /// them ends first and is not restarted, `work` is asked to stop, and that task's end is the
  /// error that is thrown. Should `work` not return soon after, the process exits with that error.
  void run(const std::function<void(const Cluster&, const std::stop_token&)>& work);
  void note_step(int64_t step) { furthest_step_ = std::max(furthest_step_.load(), step); }

 private:
  struct Child {
    LocalTask& task;
    ClusterOptions options;
    bool running = true;
    int restarts = 0;
    /// When it last ended.
    int64_t furthest_step = 0;
    std::jthread watcher{};
  };

  void start(const LocalClusterOptions& options);
  /// Waits for it to end. Returns whether it was restarted, by this thread, which must then outlive
  /// it.
  bool watch(Child& child);
  /// These four need the lock, once there are watchers.
  bool restart(Child& child, const std::string& end, std::unique_lock<std::mutex>& lock);
  void write_list() const;
  bool has_children() const;
  void kill_children() const;
  /// Kills those that have not ended within `grace`.
  void end_children(std::chrono::milliseconds grace);
  /// No later end of a task is a loss. Throws if there was one before, or is within `grace`.
  void finish(std::chrono::milliseconds grace = {});

  int max_restarts_;
  WarningHandler warn_;
  std::atomic<int64_t> furthest_step_{0};
  LoopbackPorts ports_;
  std::deque<LocalTask> tasks_;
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
