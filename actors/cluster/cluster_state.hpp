#pragma once

#include <shared_mutex>

#include <actorflow/dataset.hpp>
#include <actorflow/session.hpp>

#include "actors/cluster/directory.hpp"
#include "actors/cluster/host/tenancies.hpp"

namespace actorflow {

class Console;
class HostedSession;
class StepBoard;

/// The inside of a `Cluster`: one node. It passes each message to the session that it is for.
class detail::ClusterState {
 public:
  explicit ClusterState(const ClusterOptions& options);
  ClusterState(const ClusterState&) = delete;
  ClusterState& operator=(const ClusterState&) = delete;
  ~ClusterState();

  static ClusterState& of(const Cluster& cluster) { return *cluster.state_; }

  const ClusterOptions& options() const { return options_; }
  /// A client's is `lone_task()`.
  const TaskName& name() const { return name_; }
  const Runtime& runtime() const { return runtime_; }
  Messenger& messenger() { return messenger_; }
  const Directory& directory() const { return directory_; }
  Tenancies& tenancies() { return tenancies_; }
  /// It is `self` for this process's own task. Errors name the task.
  LinkPtr link_to(const TaskName& task, Messenger::Clock::time_point deadline,
                  const std::stop_token& stop = {});
  void warn(const std::string& text) const;

  /// For the sessions that this process is the master of. Null removes one.
  void set_board(uint64_t session, std::shared_ptr<StepBoard> board);
  /// Null if there is none.
  std::shared_ptr<HostedSession> hosted(uint64_t session);

  /// Ends a hosted session whose folder another has claimed, and tells its master so.
  void evict(uint64_t session, const LinkPtr& claimant);

  /// It answers the shells that connect to any task of this process's sessions. Null waits for the
  /// answers in progress.
  void set_console(Console* console);
  /// By that console, or by that of a hosted session's master, or else for the tasks alone.
  WireMessage answer_shell(WireMessage request);
  /// Of a session that this process is the master of. Returns whether there was one.
  bool cancel_step(uint64_t number);
  /// Closes the link to it, as its timeout would. Returns whether there was one.
  bool drop(const TaskName& task);

  void provide_inputs(const Graph& graph);
  /// Waits for a graph that has this input. Throws if none comes in time.
  std::shared_ptr<const DatasetStage> await_dataset(const std::string& input,
                                                    const std::stop_token& stop);

  std::stop_token stop_token() const { return stopped_.get_token(); }
  /// Of this process alone. It tells the masters of its sessions.
  void stop(const std::string& failure);
  void join(const std::stop_token& stop);

 private:
  WireMessage handle_request(const LinkPtr& link, WireMessage request);
  void handle_notice(const LinkPtr& link, WireMessage notice);
  void handle_closed(const LinkPtr& link, const Error& reason);
  WireMessage open(const LinkPtr& link, const WireMessage& request);
  void close(uint64_t session);
  WireMessage status();
  /// Keeps the chief told of this task's address, which it may not have in its spec.
  void announce(const std::stop_token& stop);
  std::shared_ptr<StepBoard> board(uint64_t session);
  std::map<uint64_t, std::shared_ptr<HostedSession>> all_hosted();

  ClusterOptions options_;
  TaskName name_;
  Runtime runtime_;
  Directory directory_;
  Tenancies tenancies_;
  std::stop_source stopped_;

  std::shared_mutex console_mutex_;
  Console* console_ = nullptr;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<uint64_t, std::shared_ptr<HostedSession>> hosted_;
  std::map<uint64_t, std::shared_ptr<StepBoard>> boards_;
  std::vector<Graph> graphs_with_inputs_;
  std::string failure_;
  bool leaving_ = false;

  Messenger messenger_;
};

/// Asks all at once, so that those that are down cost `wait` only once.
std::vector<Result<WireMessage>> ask_each(detail::ClusterState& state,
                                          const std::vector<TaskName>& tasks,
                                          const WireMessage& request,
                                          std::chrono::milliseconds wait);

/// Such as "ps:0 at host:2222", for errors.
std::string describe_task(const TaskName& task, const std::string& address);

/// Whether it tells of a task that another has lost, or cannot reach.
bool is_link_failure(const Error& error);

}  // namespace actorflow
