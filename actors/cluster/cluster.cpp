#include <actorflow/cluster.hpp>

#include "actors/cluster/cluster_state.hpp"
#include "actors/messaging/worker_pool.hpp"
#include "schema/fail.hpp"

namespace actorflow {

using detail::ClusterState;

std::vector<Result<WireMessage>> ask_each(ClusterState& state, const std::vector<TaskName>& tasks,
                                          const WireMessage& request,
                                          std::chrono::milliseconds wait) {
  constexpr size_t most_at_once = 256;
  std::vector<Result<WireMessage>> answers(tasks.size(), WireMessage{});
  std::optional<ThreadPool> askers{most_at_once};
  for (size_t i = 0; i < tasks.size(); ++i) {
    askers->post([&, i] {
      try {
        const auto deadline = Messenger::Clock::now() + wait;
        auto answer = state.messenger().ask(state.link_to(tasks[i], deadline), request);
        if (answer.wait_for(wait) != std::future_status::ready)
          fail(ErrorCode::deadline_exceeded, "{} does not answer", tasks[i].to_string());
        answers[i] = answer.get();
      } catch (...) {
        answers[i] = Error::from_current_exception();
      }
    });
  }
  askers.reset();
  return answers;
}

ClusterOptions ClusterOptions::from_environment() {
  const std::optional<TfConfig> config = TfConfig::from_environment();
  return config ? ClusterOptions{config->cluster, config->task} : ClusterOptions{};
}

Cluster::Cluster(const ClusterOptions& options)
    : state_{new ClusterState{options}, destroy_where_it_may_block<ClusterState>} {}

const ClusterSpec& Cluster::spec() const { return state_->options().spec; }
const std::optional<TaskName>& Cluster::task() const { return state_->options().task; }
bool Cluster::is_chief() const { return !task() || *task() == spec().chief(); }
void Cluster::provide_inputs(const Graph& graph) const { state_->provide_inputs(graph); }
std::stop_token Cluster::stop_token() const { return state_->stop_token(); }
Traffic Cluster::sent() const { return state_->messenger().sent(); }

void Cluster::join(const std::stop_token& stop) const {
  require_may_block("Cluster::join");
  state_->join(stop);
}

std::vector<TaskName> Cluster::stop(const std::string& failure,
                                    std::chrono::milliseconds wait) const {
  require_may_block("Cluster::stop");
  const std::vector<TaskName> tasks = spec().tasks();
  const auto answers =
      ask_each(*state_, tasks, message_of(Verb::stop, {0}, {{"failure", failure}}), wait);
  state_->stop(failure);
  std::vector<TaskName> untold;
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (!answers[i]) untold.push_back(tasks[i]);
  }
  return untold;
}

std::vector<TaskStatus> Cluster::status(std::chrono::milliseconds wait) const {
  require_may_block("Cluster::status");
  const std::vector<TaskName> tasks = spec().tasks();
  std::vector<TaskStatus> statuses;
  for (const auto& answer : ask_each(*state_, tasks, message_of(Verb::status, {0}), wait)) {
    TaskStatus status =
        answer ? status_in(answer.value()) : TaskStatus{.failure = answer.error().what()};
    status.task = tasks[statuses.size()];
    statuses.push_back(std::move(status));
  }
  return statuses;
}

}  // namespace actorflow
