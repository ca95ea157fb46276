#include "tests/support/test_cluster.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "actors/network/network.hpp"

namespace actorflow::test {

TestCluster::TestCluster(const std::map<std::string, int>& tasks_by_job,
                         std::function<void(ClusterOptions&)> adjust)
    : adjust_{std::move(adjust)} {
  for (const auto& [job, count] : tasks_by_job) {
    for (int index = 0; index < count; ++index) {
      const BoundSocket socket = bind_loopback();
      spec_.jobs[job].push_back(socket.address);
      sockets_[TaskName{job, index}.to_string()] = socket.descriptor;
    }
  }
  for (const auto& entry : sockets_) start(entry.first);
}

TestCluster::~TestCluster() {
  tasks_.clear();
  for (const auto& entry : sockets_) close(entry.second);
}

void TestCluster::start(const std::string& task) {
  tasks_.emplace(task,
                 options_for(TaskName::parse(task), fcntl(sockets_.at(task), F_DUPFD_CLOEXEC, 0)));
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
