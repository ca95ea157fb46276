#include "tests/support/test_cluster.hpp"

#include "actors/network/network.hpp"

namespace actorflow::test {

TestCluster::TestCluster(const std::map<std::string, int>& tasks_by_job,
                         std::function<void(ClusterOptions&)> adjust)
    : adjust_{std::move(adjust)} {
  std::map<std::string, int> sockets;
  for (const auto& [job, count] : tasks_by_job) {
    for (int index = 0; index < count; ++index) {
      const BoundSocket socket = bind_loopback();
      spec_.jobs[job].push_back(socket.address);
      sockets[socket.address] = socket.descriptor;
    }
  }
  for (const TaskName& task : spec_.tasks())
    tasks_.emplace(task.to_string(), options_for(task, sockets.at(spec_.address(task))));
}

ClusterOptions TestCluster::options_for(const std::optional<TaskName>& task, int socket) const {
  ClusterOptions options{.spec = spec_,
                         .task = task,
                         .listening_socket = socket,
                         .threads = 1,
                         .patience = std::chrono::seconds{30}};
  if (adjust_) adjust_(options);
  return options;
}

Cluster TestCluster::client() const { return Cluster{options_for(std::nullopt, -1)}; }

Traffic TestCluster::sent() const {
  Traffic total;
  for (const auto& entry : tasks_) {
    total.messages += entry.second.sent().messages;
    total.bytes += entry.second.sent().bytes;
  }
  return total;
}

}  // namespace actorflow::test
