#include "apps/command/cluster.hpp"

#include <csignal>
#include <thread>

#include <actorflow/attachable.hpp>

#include "apps/command/describe.hpp"
#include "apps/command/json_line.hpp"
#include "apps/command/own_program.hpp"
#include "apps/command/stop_signals.hpp"
#include "apps/command/task_list.hpp"
#include "schema/fail.hpp"

namespace actorflow::command {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// A chief saves before it ends.
constexpr auto usual_stop_wait = 30s;
constexpr auto time_to_be_told = 5s;
constexpr auto usual_status_wait = 2s;

Cluster as_client(ClusterOptions options) {
  options.task.reset();
  options.threads = 1;
  return Cluster{options};
}

pid_t require_running(const std::filesystem::path& folder) {
  const std::optional<pid_t> owner = TaskList::owner(folder);
  if (!owner) fail(ErrorCode::not_found, "no local cluster is running in {}", folder.string());
  return *owner;
}

/// Its command has the session, and so must be the one that is told.
void stop_local_cluster(const std::filesystem::path& folder, std::chrono::milliseconds wait) {
  const pid_t owner = require_running(folder);
  if (owner <= 0 || kill(owner, SIGTERM) != 0) {
    fail(ErrorCode::failed_precondition,
         "the local cluster in {} is another user's, or runs elsewhere: stop it there",
         folder.string());
  }
  const Clock::time_point give_up = Clock::now() + wait;
  while (TaskList::owner(folder) == owner) {
    if (Clock::now() > give_up) {
      fail(ErrorCode::deadline_exceeded, "process {} was told to stop, but has not ended yet",
           owner);
    }
    std::this_thread::sleep_for(10ms);
  }
}

void stop_tasks(const Cluster& cluster, std::chrono::milliseconds wait) {
  const Clock::time_point give_up = Clock::now() + wait;
  const std::vector<TaskName> missed =
      cluster.stop({}, std::min<std::chrono::milliseconds>(wait, time_to_be_told));
  if (!missed.empty()) {
    fail(ErrorCode::unavailable,
         "{} could not be told to stop. `actorflow cluster status` tells why",
         listed_tasks(missed));
  }
  for (;;) {
    std::vector<TaskName> running;
    for (const TaskStatus& status : cluster.status(200ms)) {
      if (status.failure.empty()) running.push_back(status.task);
    }
    if (running.empty()) return;
    if (Clock::now() > give_up)
      fail(ErrorCode::deadline_exceeded,
           "every task was told to stop, but these have not ended yet: {}", listed_tasks(running));
    std::this_thread::sleep_for(20ms);
  }
}

void print_as_json(const ClusterSpec& spec, const std::vector<TaskStatus>& statuses) {
  Json tasks = Json::array();
  for (const TaskStatus& status : statuses) {
    Json task{{"job", status.task.job},
              {"task", status.task.index},
              {"address", spec.address(status.task)},
              {"failure", status.failure.empty() ? Json() : Json(status.failure)}};
    if (status.failure.empty()) {
      task.update(Json{{"pid", status.pid},
                       {"devices", status.devices},
                       {"threads", status.threads},
                       {"sessions", status.sessions},
                       {"messages_sent", status.sent.messages},
                       {"bytes_sent", status.sent.bytes}});
    }
    tasks.push_back(task);
  }
  print_json_line({{"tasks", tasks}});
}

void print_as_table(const ClusterSpec& spec, const std::vector<TaskStatus>& statuses) {
  TextTable table{
      {"task", "address", "pid", "devices", "threads", "sessions", "messages sent", "bytes sent"}};
  for (const TaskStatus& status : statuses) {
    std::vector<std::string> row{status.task.to_string(), spec.address(status.task)};
    if (status.failure.empty()) {
      for (const int count : {status.pid, status.devices, status.threads, status.sessions})
        row.push_back(std::to_string(count));
      for (const uint64_t count : {status.sent.messages, status.sent.bytes})
        row.push_back(with_commas(static_cast<int64_t>(count)));
    }
    row.resize(table.front().size(), "-");
    table.push_back(row);
  }
  std::cout << aligned(table, 2);
}

}  // namespace

std::string variable_for(std::string_view flag) {
  std::string name = "ACTORFLOW_";
  for (const char letter : flag.substr(2))
    name += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

std::string listed_tasks(const std::vector<TaskName>& tasks) {
  std::string text;
  for (const TaskName& task : tasks) text += (text.empty() ? "" : ", ") + task.to_string();
  return text;
}

void run_node(const NodeArguments& arguments) {
  if (shares_its_machine(arguments.cluster.options)) wait_passively();
  serve(arguments.cluster.options, arguments.quiet);
}

void serve(ClusterOptions options, bool quiet) {
  const StopSignals signals;
  const std::string name = options.task->to_string();
  options.on_warning = [name](const std::string& message) {
    std::cerr << fmt::format("warning: {}: {}\n", name, message);
  };
  const Cluster cluster{options};
  std::optional<Attachable> attachable;
  // A folder that cannot be made is reported by the first save.
  if (std::error_code error; !options.folder.empty()) {
    std::filesystem::create_directories(options.folder, error);
    if (!error) attachable.emplace(options.folder, cluster, options.on_warning);
  }
  if (!quiet)
    std::cerr << fmt::format("{} is serving at {}\n", name, options.spec.address(*options.task));
  cluster.join(signals.token());
  if (!quiet) std::cerr << name + " has stopped\n";
}

void make_keys(const ControlArguments& arguments) {
  make_certificates(arguments.folder, arguments.days);
  std::cerr << fmt::format(
      "made certificates in {}: give each task a copy, with --certificates, and keep it secret\n",
      arguments.folder.string());
}

void stop_cluster(const ControlArguments& arguments) {
  const std::chrono::milliseconds wait = arguments.wait.value_or(usual_stop_wait);
  if (!arguments.folder.empty()) {
    stop_local_cluster(arguments.folder, wait);
  } else {
    stop_tasks(as_client(arguments.cluster.options), wait);
  }
  std::cerr << "the cluster has stopped\n";
}

void show_status(const ControlArguments& arguments) {
  ClusterOptions options = arguments.cluster.options;
  if (!arguments.folder.empty()) {
    require_running(arguments.folder);
    options.spec = TaskList::read(arguments.folder);
  }
  const std::vector<TaskStatus> statuses =
      as_client(options).status(arguments.wait.value_or(usual_status_wait));
  (arguments.json ? print_as_json : print_as_table)(options.spec, statuses);
  std::vector<TaskStatus> silent = statuses;
  std::erase_if(silent, [](const TaskStatus& status) { return status.failure.empty(); });
  if (silent.empty()) return;
  fail(ErrorCode::unavailable, "{} of {} tasks did not answer. {}: {}", silent.size(),
       statuses.size(), silent[0].task.to_string(), silent[0].failure);
}

}  // namespace actorflow::command
