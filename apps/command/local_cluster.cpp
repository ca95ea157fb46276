#include "apps/command/local_cluster.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <iostream>

#include "actors/network/network.hpp"
#include "apps/command/own_program.hpp"
#include "schema/fail.hpp"

namespace actorflow::command {
namespace {

using namespace std::chrono_literals;

/// For the work to give up by itself, after a task was lost.
constexpr auto time_to_give_up = 3s;
/// A process's sockets close a moment before its end is known.
constexpr auto time_to_learn_of_loss = 200ms;
constexpr auto time_to_exit = 5s;

/// A port for each task, taken before any starts, so that no other process can come between.
class LoopbackPorts {
 public:
  LoopbackPorts() = default;
  LoopbackPorts(const LoopbackPorts&) = delete;
  LoopbackPorts& operator=(const LoopbackPorts&) = delete;
  ~LoopbackPorts() {
    for (const auto& entry : sockets_) close(entry.second);
  }

  std::string bind() {
    const BoundSocket socket = bind_loopback();
    sockets_[socket.address] = socket.descriptor;
    return socket.address;
  }
  int socket(const std::string& address) const { return sockets_.at(address); }
  int release(const std::string& address) { return sockets_.extract(address).mapped(); }

 private:
  std::map<std::string, int> sockets_;
};

std::vector<std::string> node_arguments(const ClusterOptions& options) {
  const auto seconds = [](std::chrono::duration<double> time) { return time.count(); };
  std::vector<std::string> words{"node",
                                 "--task=" + options.task->to_string(),
                                 "--quiet",
                                 fmt::format("--threads={}", options.threads),
                                 fmt::format("--devices={}", options.devices),
                                 fmt::format("--listen-fd={}", options.listening_socket),
                                 fmt::format("--patience={}", seconds(options.patience)),
                                 fmt::format("--peer-timeout={}", seconds(options.peer_timeout))};
  if (options.memory_limit > 0)
    words.push_back(fmt::format("--memory-limit={}", options.memory_limit));
  if (!options.security.certificates.empty())
    words.push_back("--certificates=" + options.security.certificates.string());
  words.push_back("--cluster=" + options.spec.to_string());
  return words;
}

std::string describe_end(const LocalTask& task, int status) {
  const std::string how = WIFSIGNALED(status)
                              ? fmt::format("was ended by signal {} ({})", WTERMSIG(status),
                                            strsignal(WTERMSIG(status)))
                              : fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("task {} of the local cluster (process {}) {}", task.name.to_string(),
                     task.pid, how);
}

}  // namespace

LocalCluster::LocalCluster(const LocalClusterOptions& options) {
  if (!options.folder.empty()) list_.emplace(options.folder);
  try {
    start(options);
  } catch (...) {
    end_children(0s);
    throw;
  }
}

LocalCluster::~LocalCluster() { end_children(0s); }

void LocalCluster::start(const LocalClusterOptions& options) {
  LoopbackPorts ports;
  ClusterOptions own = options.cluster.options;
  for (const auto& [job, count] : options.cluster.local) {
    for (int index = 0; index < count; ++index) own.spec.jobs[job].push_back(ports.bind());
  }

  // This comes first, so that a fault in the options is reported once, and not by every task.
  if (own.task) own.listening_socket = ports.release(own.spec.address(*own.task));
  cluster_.emplace(own);

  std::vector<LocalTask> tasks;
  for (const TaskName& name : own.spec.tasks()) {
    LocalTask& task = tasks.emplace_back(LocalTask{name, own.spec.address(name), getpid()});
    if (name == own.task) continue;
    ClusterOptions node = own;
    node.task = name;
    node.listening_socket = ports.socket(task.address);
    node.devices = name.job == "worker" ? options.devices : 1;
    node.threads *= node.devices;
    task.pid = start_child(node_arguments(node), node.listening_socket);
    children_.push_back(std::make_unique<Child>(Child{task}));
  }
  for (const auto& child : children_)
    child->watcher = std::jthread{[this, &watched = *child] { watch(watched); }};
  if (list_) list_->write(tasks);
}

void LocalCluster::watch(Child& child) {
  // It is reaped under the lock, so that its number is never signalled once it is free for reuse.
  siginfo_t ended{};
  while (waitid(P_PID, child.task.pid, &ended, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
  }
  std::unique_lock lock{mutex_};
  int status = 0;
  waitpid(child.task.pid, &status, 0);
  child.running = false;
  const bool was_told = status == 0 && cluster_->stop_token().stop_requested();
  const bool is_first_loss = !finished_ && !loss_ && !was_told;
  if (is_first_loss) loss_ = describe_end(child.task, status);
  changed_.notify_all();
  if (!is_first_loss) return;

  lock.unlock();
  stop_.request_stop();
  lock.lock();
  if (changed_.wait_for(lock, time_to_give_up, [this] { return finished_; })) return;
  kill_children();
  changed_.wait_for(lock, time_to_exit, [this] { return !has_children(); });
  if (finished_) return;
  std::cerr << "error: " + *loss_ + '\n';
  std::_Exit(1);
}

bool LocalCluster::has_children() const {
  return std::ranges::any_of(children_, [](const auto& child) { return child->running; });
}

void LocalCluster::kill_children() const {
  // All are suspended first, so that none lives to warn of another's end.
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const auto& child : children_) {
      if (child->running) kill(child->task.pid, signal);
    }
  }
}

void LocalCluster::run(const std::function<void(const Cluster&, const std::stop_token&)>& work) {
  try {
    work(*cluster_, stop_.get_token());
  } catch (const Error& error) {
    finish(error.code() == ErrorCode::unavailable ? time_to_learn_of_loss : 0ms);
    throw;
  }
  finish();
  const bool all_told = cluster_->stop().empty();
  end_children(all_told ? time_to_exit : 0s);
}

void LocalCluster::finish(std::chrono::milliseconds grace) {
  std::unique_lock lock{mutex_};
  changed_.wait_for(lock, grace, [this] { return loss_.has_value(); });
  finished_ = true;
  changed_.notify_all();
  if (loss_) throw Error{ErrorCode::unavailable, *loss_};
}

void LocalCluster::end_children(std::chrono::milliseconds grace) {
  std::unique_lock lock{mutex_};
  finished_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, grace, [this] { return !has_children(); });
  kill_children();
  lock.unlock();
  for (const auto& child : children_) {
    if (child->watcher.joinable()) child->watcher.join();
  }
}

}  // namespace actorflow::command
