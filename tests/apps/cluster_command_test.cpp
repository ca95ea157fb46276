#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <fstream>

#include <actorflow/model.hpp>

#include "tests/apps/process.hpp"
#include "tests/support/small_job.hpp"
#include "tests/support/small_table.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

/// A zombie has ended too: whether it is reaped is up to the process that adopted it.
bool has_ended(const json& task) {
  std::ifstream file{"/proc/" + task["pid"].dump() + "/stat"};
  std::string status;
  std::getline(file, status);
  return status.empty() || status.find(") Z ") != std::string::npos;
}

json tasks_in(const fs::path& folder) { return json::parse(contents_of(folder / "tasks.json")); }
bool all_ended(const json& tasks) { return std::all_of(tasks.begin(), tasks.end(), has_ended); }

/// Loopback addresses that no other process is given while this lives, though a task may listen on
/// them.
class ReservedCluster {
 public:
  explicit ReservedCluster(const std::map<std::string, int>& tasks_by_job) {
    for (const auto& [job, count] : tasks_by_job) {
      for (int index = 0; index < count; ++index) spec_[job].push_back(reserve());
    }
  }
  ReservedCluster(const ReservedCluster&) = delete;
  ReservedCluster& operator=(const ReservedCluster&) = delete;
  ~ReservedCluster() {
    for (const int socket : sockets_) close(socket);
  }

  std::string flag() const { return "--cluster=" + spec_.dump(); }
  ProcessOptions as(const std::string& job, int index) const {
    const json config{{"cluster", spec_}, {"task", {{"type", job}, {"index", index}}}};
    return {.environment = {"TF_CONFIG=" + config.dump()}};
  }

 private:
  std::string reserve() {
    const int held = sockets_.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int on = 1;
    REQUIRE(bind(held, reinterpret_cast<sockaddr*>(&address), size) == 0);
    REQUIRE(setsockopt(held, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0);
    REQUIRE(getsockname(held, reinterpret_cast<sockaddr*>(&address), &size) == 0);
    return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  json spec_;
  std::vector<int> sockets_;
};

void wait_for_log(const Process& process, const std::string& text) {
  REQUIRE(eventually([&] { return process.has_logged(text) || process.has_logged("error: "); }));
  INFO(process.log());
  REQUIRE(process.has_logged(text));
}

void check_exit(const Exit& exit, int status, const std::string& text = "") {
  INFO(exit.log);
  CHECK(exit.status == status);
  CHECK_THAT(exit.log, Contains(text));
}

struct ClusterJob : SmallJob {
  Words training(const Words& flags, const std::string& name = "run") const {
    return Words{"train", file, "--dir", scratch / name, "--json"} + flags;
  }
  const Words endless{"--epochs=1000000", "--local-cluster=ps=1,worker=2"};
};

TEST_CASE_METHOD(ClusterJob, "on a local cluster, the digest follows the replicas, not the workers",
                 "[cluster]") {
  const Exit first = run_command(training({"--local-cluster=ps=2,worker=2", "--steps=6"}));
  const json two = first.json();
  CHECK_THAT(first.log, !Contains("lost") && Contains("2 replicas"));
  CHECK(two["replicas"] == 2);
  CHECK(two["messages_per_step"] > 0);
  CHECK(two["bytes_per_step"] > two["messages_per_step"]);
  CHECK(two["median_step_us"] > 0);
  CHECK(tasks_in(folder).size() == 4);
  CHECK(all_ended(tasks_in(folder)));
  CHECK(run_command({"checkpoint", "export", folder, "--json"}).json()["digest"] == two["digest"]);
  check_exit(run_command({"checkpoint", "verify", folder}), 0);
  CHECK_NOTHROW(Model::load(folder));

  const json resumed = run_command(training({"--local-cluster=ps=1,worker=1", "--steps=9"})).json();
  const Words on_one{"--local-cluster=ps=1,worker=1", "--replicas=2", "--steps=9"};
  CHECK(resumed["resumed_from"] == 6);
  CHECK(resumed["digest"] == run_command(training(on_one, "other")).json()["digest"]);
}

TEST_CASE_METHOD(ClusterJob, "a local cluster is listed, holds its folder, and saves when stopped",
                 "[cluster]") {
  Process job{training(endless + Words{"--checkpoint-every=100000000"}), {.own_group = true}};
  wait_for_log(job, "epoch 1");
  const json tasks = tasks_in(folder);
  const json status =
      run_command({"cluster", "status", folder, "--wait=60", "--json"}).json()["tasks"];
  REQUIRE(tasks.size() == 3);
  CHECK(tasks[2]["job"] == "worker");
  CHECK(tasks[2]["task"] == 1);
  for (size_t i = 0; i < tasks.size(); ++i) {
    for (const auto* key : {"job", "task", "address", "pid"})
      CHECK(status[i][key] == tasks[i][key]);
  }

  SECTION("by its folder") {
    check_exit(run_command(training(endless)), 1, folder.string() + " is in use");
    CHECK(tasks_in(folder) == tasks);
    check_exit(run_command({"cluster", "stop", folder}), 0);
  }
  SECTION("by the terminal's Ctrl-C") { kill(-job.pid(), SIGINT); }

  const json stopped = job.wait().json();
  CHECK(stopped["ending"] == "interrupted");
  CHECK(stopped["digest"] == digest(read_checkpoint(folder).variables));
  CHECK(all_ended(tasks));
  check_exit(run_command({"cluster", "stop", folder}), 1, "no local cluster is running");
}

TEST_CASE_METHOD(ClusterJob, "a local cluster leaves no process, whichever one is killed",
                 "[cluster]") {
  Process job{training(endless + Words{"--max-restarts=0"})};
  wait_for_log(job, "epoch 2");
  const json tasks = tasks_in(folder);
  SECTION("the command") {
    job.signal(SIGKILL);
    CHECK(eventually([&] { return all_ended(tasks); }));
  }
  SECTION("a task") {
    kill(tasks[2]["pid"], SIGKILL);
    check_exit(job.wait(), 1, "error: task worker:1 of the local cluster");
    CHECK(all_ended(tasks));
  }
}

TEST_CASE_METHOD(ClusterJob, "a local cluster restarts what is killed, and ends undisturbed",
                 "[cluster]") {
  const Words sharing{"--replicas=2", "--threads=1"};
  Process job{training(endless + sharing)};
  wait_for_log(job, "epoch 2");
  const auto recoveries = [&] {
    const std::string log = job.log();
    size_t count = 0;
    for (size_t at = 0; (at = log.find("training again", at + 1)) != std::string::npos;) ++count;
    return count;
  };
  for (const int victim : {1, 0, 2}) {
    const json before = tasks_in(folder)[victim];
    const size_t recovered = recoveries();
    kill(before["pid"], SIGKILL);
    REQUIRE(eventually([&] {
      return tasks_in(folder)[victim]["pid"] != before["pid"] && recoveries() > recovered;
    }));
    CHECK(tasks_in(folder)[victim]["address"] == before["address"]);
  }
  job.signal(SIGTERM);
  const json result = job.wait().json();
  CHECK(all_ended(tasks_in(folder)));
  CHECK(result["recoveries"] >= 3);
  CHECK(result["rollbacks"] >= 1);
  const json alone =
      run_command(training(sharing + Words{"--steps", result["step"].dump()}, "alone")).json();
  CHECK(result["digest"] == alone["digest"]);
  CHECK(result["records"] == alone["records"]);
}

TEST_CASE_METHOD(SmallTable, "a table trains on a local cluster, and is predicted from",
                 "[cluster]") {
  const json trained =
      run_command({"train", "--data", job.data[0], "--label=buys", "--task=binary", "--dir", folder,
                   "--steps=20", "--local-cluster=ps=1,worker=2,evaluator=1", "--json"})
          .json();
  CHECK(trained["replicas"] == 2);
  CHECK(tasks_in(folder).size() == 4);
  CHECK(split_csv(run_command({"predict", folder, "--data", job.test[0]}).out).size() == 201);
}

TEST_CASE_METHOD(ClusterJob, "tasks under TF_CONFIG start in any order, each with its own folder",
                 "[cluster]") {
  const ReservedCluster cluster{{{"ps", 1}, {"worker", 2}}};
  const Words flags{"--steps=6", "--threads=1", "--checkpoint-every=4"};
  std::optional<Process> chief;
  const auto start_chief = [&] {
    wait_for_log(chief.emplace(training(flags), cluster.as("worker", 0)), "training as worker:0");
  };
  const bool is_chief_first = GENERATE(true, false);
  if (is_chief_first) start_chief();
  Process worker{training(flags, "worker"), cluster.as("worker", 1)};
  wait_for_log(worker, "worker:1 is serving");
  ProcessOptions by_variables = cluster.as("ps", 0);
  by_variables.environment.push_back("ACTORFLOW_DIR=" + (scratch / "server").string());
  Process server{{"node", "--threads=1"}, by_variables};
  if (!is_chief_first) start_chief();

  const json trained = chief->wait().json();
  check_exit(worker.wait(), 0, "has stopped");
  check_exit(server.wait(), 0, "has stopped");
  CHECK(trained["step"] == 6);

  // Only the last checkpoint was brought to the chief.
  CHECK(digest(read_checkpoint(folder).variables) == trained["digest"]);
  const Words exporting{"checkpoint", "export", folder, "--checkpoint=4"};
  check_exit(run_command(exporting), 1, "copy tasks/");
  for (const auto* name : {"worker", "server"}) {
    if (fs::exists(scratch / name)) fs::copy(scratch / name, folder, fs::copy_options::recursive);
  }
  check_exit(run_command(exporting), 0);
}

TEST_CASE_METHOD(ClusterJob, "a chief ends the other tasks as it ends", "[cluster]") {
  const ReservedCluster cluster{{{"ps", 1}, {"worker", 1}}};
  Process server{{"node", cluster.flag(), "--task=ps:0", "--threads=1"}};
  wait_for_log(server, "serving");
  const Words as_chief{cluster.flag(), "--task=worker:0", "--threads=1", "--epochs=1000000"};
  SECTION("with its failure") {
    edit("epochs", "epoch");
    check_exit(run_command(training(as_chief)), 1, place_of("epoch ="));
    check_exit(server.wait(), 1, place_of("epoch ="));
  }
  SECTION("having saved, when the cluster is stopped") {
    Process chief{training(as_chief + Words{"--checkpoint-every=100000000"})};
    wait_for_log(chief, "epoch 1");
    check_exit(Process{{"cluster", "stop"}, cluster.as("ps", 0)}.wait(), 0);
    CHECK(chief.wait().json()["digest"] == digest(read_checkpoint(folder).variables));
    check_exit(server.wait(), 0);
  }
}

TEST_CASE_METHOD(ClusterJob,
                 "Ctrl-C ends a chief's wait for a task, and the tasks that have started",
                 "[cluster]") {
  const ReservedCluster cluster{{{"ps", 2}, {"worker", 1}}};
  Process server{{"node"}, cluster.as("ps", 0)};
  wait_for_log(server, "serving");
  Process chief{training({}), cluster.as("worker", 0)};
  wait_for_log(chief, "training as");
  chief.signal(SIGINT);
  check_exit(chief.wait(), 1, "before training began");
  check_exit(server.wait(), 0);
}

const Words five_steps{"run",          tensorflow_data / "servers.pb",
                       "--init=init",  "--steps=5",
                       "--fetch=loss", "--target=train",
                       "--json"};

TEST_CASE("a graph from replica_device_setter runs with its variables where it says", "[cluster]") {
  const Scratch scratch;
  const json report =
      run_command(five_steps + Words{"--local-cluster=ps=2,worker=1", "--placement", "--out",
                                     scratch / "out", "--dir", scratch / "run"})
          .json();
  CHECK(distance(read_array(scratch / "out/0.npy"),
                 read_array(tensorflow_data / "servers_loss.npy")) < 1e-5);
  std::map<std::string, std::string> devices;
  for (const json& node : report["placement"]) devices[node["name"]] = node["device"];
  for (const std::string slot : {"", "/Momentum"}) {
    CHECK(devices["first_kernel" + slot] == "/job:ps/replica:0/task:0/device:CPU:0");
    CHECK(devices["first_bias" + slot] == "/job:ps/replica:0/task:1/device:CPU:0");
    // A reference variable is imported as a handle, and a read under its own name.
    CHECK(devices["second_kernel" + slot + "/handle"] == "/job:ps/replica:0/task:0/device:CPU:0");
    CHECK(devices["second_bias" + slot + "/handle"] == "/job:ps/replica:0/task:1/device:CPU:0");
  }
  CHECK(devices["loss"] == "/job:worker/replica:0/task:0/device:CPU:0");
  CHECK(tasks_in(scratch / "run").size() == 3);
  CHECK(all_ended(tasks_in(scratch / "run")));
  check_exit(run_command(five_steps + Words{"--local-cluster=ps=1,worker=1"}), 1, "task:1");
}

TEST_CASE("nodes with certificates serve a client, tell their status, and exit on a signal",
          "[cluster]") {
  const Scratch scratch;
  check_exit(run_command({"cluster", "keygen", scratch / "keys"}), 0);
  check_exit(run_command({"cluster", "keygen", scratch / "keys"}), 1);
  const ReservedCluster cluster{{{"ps", 2}, {"worker", 1}}};
  const Words secure{cluster.flag(), "--certificates", scratch / "keys"};
  std::deque<Process> nodes;
  for (const auto* task : {"ps:0", "ps:1", "worker:0"})
    nodes.emplace_back(Words{"node", "--task", task, "--threads=1"} + secure);

  check_exit(run_command(five_steps + secure + Words{"--out", scratch / "out"}), 0);
  CHECK(distance(read_array(scratch / "out/0.npy"),
                 read_array(tensorflow_data / "servers_loss.npy")) < 1e-5);
  check_exit(run_command({"cluster", "status", cluster.flag()}), 1, "3 of 3 tasks");
  CHECK_THAT(run_command(Words{"cluster", "status", "--wait=60"} + secure).out,
             Contains(std::to_string(nodes[1].pid())));

  nodes[0].signal(SIGTERM);
  nodes[1].signal(SIGINT);
  nodes[2].signal(SIGHUP);
  for (Process& node : nodes) check_exit(node.wait(), 0, "has stopped");
  check_exit(run_command(Words{"cluster", "stop", "--wait=0.1"} + secure), 1, "ps:1");
}

TEST_CASE("wrong usage of a cluster gives status 2, and a wrong cluster status 1", "[cluster]") {
  const ReservedCluster cluster{{{"worker", 1}}};
  for (const Words& words :
       std::vector<Words>{{"node"},
                          {"node", cluster.flag()},
                          {"node", "--task=ps:0"},
                          {"node", cluster.flag(), "--task=worker"},
                          {"node", "--cluster=worker", "--task=worker:0"},
                          {"node", cluster.flag(), "--task=worker:0", "--devices=0"},
                          {"node", cluster.flag(), "--task=worker:0", "--peer-timeout=nan"},
                          {"cluster"},
                          {"cluster", "stop"},
                          {"cluster", "keygen"},
                          {"cluster", "status", "dir", cluster.flag()},
                          {"train", "job.toml", "--task=worker:0"},
                          {"train", "job.toml", "--task=binary"},
                          {"train", "job.toml", "--strategy=fast"},
                          {"train", "job.toml", "--replicas=0"},
                          {"train", "job.toml", "--local-cluster=worker=1", cluster.flag()},
                          {"train", "job.toml", "--local-cluster=worker=1", "--task=worker:0"}}) {
    INFO(Catch::Detail::stringify(words));
    check_exit(run_command(words), 2, "--help");
  }
  for (const std::string tasks :
       {"", "ps=1", "worker=0", "worker=-1", "worker=1,worker=1", "worker=1,chef=1", "worker=x",
        "worker", "worker=1,evaluator=2", "worker=99999"})
    check_exit(run_command({"train", "job.toml", "--local-cluster", tasks}), 2, "--local-cluster");
  const Words node{"node", cluster.flag(), "--task=worker:0"};
  check_exit(Process{node, {.environment = {"ACTORFLOW_THREADS=many"}}}.wait(), 2,
             "ACTORFLOW_THREADS");
  check_exit(Process{{"node"}, {.environment = {"TF_CONFIG={"}}}.wait(), 1, "TF_CONFIG");
  check_exit(run_command({"node", cluster.flag(), "--task=ps:0"}), 1, "worker:0");
  check_exit(run_command(node + Words{"--listen-fd=999"}), 1);
  const Scratch scratch;
  const Exit keyless = run_command(
      five_steps + Words{"--local-cluster=ps=2,worker=1", "--certificates", scratch / "absent"});
  check_exit(keyless, 1, "absent");
  CHECK(std::ranges::count(keyless.log, '\n') == 1);
}

}  // namespace
}  // namespace actorflow::test
