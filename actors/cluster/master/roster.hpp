#pragma once

#include <unordered_set>

#include "actors/cluster/cluster_state.hpp"

namespace actorflow {

/// The tasks of a session, as its master knows them. Making one waits for each to start, and opens
/// the session there. Thread-safe.
class Roster {
 public:
  struct Seat {
    TaskName name;
    /// Empty for a client.
    std::string address;
    LinkPtr link;
    int64_t device_count = 0;
    std::unordered_set<std::string> kernels{};
  };
  /// By task.
  using Messages = std::map<size_t, WireMessage>;

  /// With `tasks`, it has only those, and waits for none that it has no link to.
  Roster(detail::ClusterState& node, const Graph& graph, const SessionOptions& options,
         const std::vector<TaskName>& tasks);
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;
  ~Roster() { close(); }

  detail::ClusterState& node() const { return node_; }
  uint64_t session() const { return session_; }
  /// The spec's tasks, and then the master if it is a client.
  const std::vector<Seat>& seats() const { return seats_; }
  size_t own_task() const { return own_; }
  bool is_client() const { return !node_.options().task; }
  /// Task by task.
  const std::vector<DeviceName>& devices() const { return devices_; }
  size_t task_of(size_t device) const { return task_of_device_[device]; }
  std::string describe(size_t task) const {
    return describe_task(seats_[task].name, seats_[task].address);
  }

  /// A message of this session's.
  WireMessage message(Verb verb, std::vector<uint64_t> numbers = {}, Attrs fields = {}) const;
  Messages for_each_task(const WireMessage& request) const;
  /// Asks all at once, and waits for all. Errors name their task. With `until_a_loss`, those
  /// that have not answered when one is lost are left out: they may be waiting for it.
  std::map<size_t, Result<WireMessage>> try_asking(Messages requests,
                                                   bool until_a_loss = false) const;
  /// Likewise, and throws the first error.
  Messages ask(Messages requests) const;
  WireMessage ask(size_t task, WireMessage request) const;

  /// Returns when each task that can be reached has let go of the session.
  void close();

 private:
  void dial();
  void take_open_links();
  void open(const Graph& graph, const SessionOptions& options);

  detail::ClusterState& node_;
  uint64_t session_;
  std::vector<Seat> seats_;
  size_t own_ = 0;
  std::vector<DeviceName> devices_;
  std::vector<size_t> task_of_device_;
  std::once_flag closed_;
};

/// A number that no other process draws, for what must differ whatever the seed.
uint64_t unique_number();

}  // namespace actorflow
