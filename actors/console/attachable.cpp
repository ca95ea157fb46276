#include <actorflow/attachable.hpp>

#include "actors/cluster/cluster_state.hpp"
#include "actors/console/console.hpp"
#include "actors/console/endpoint.hpp"

namespace actorflow {

struct Attachable::State : ConsoleEndpoint {
  using ConsoleEndpoint::ConsoleEndpoint;
};

Attachable::Attachable(const std::filesystem::path& folder, const Runtime& runtime,
                       const WarningHandler& warn) {
  const auto console = std::make_shared<Console>(runtime, nullptr);
  state_ = std::make_shared<State>(folder, false, std::bind_front(&Console::answer, console), warn);
}

Attachable::Attachable(const std::filesystem::path& folder, const Cluster& cluster,
                       const WarningHandler& warn) {
  const auto answer = [cluster](WireMessage request) {
    request.kind = static_cast<uint16_t>(Verb::console);
    return detail::ClusterState::of(cluster).answer_shell(std::move(request));
  };
  // Place 0 is for a job, which may be running in this very process.
  state_ = std::make_shared<State>(folder, true, answer, warn);
}

}  // namespace actorflow
