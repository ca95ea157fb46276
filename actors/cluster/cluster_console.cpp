// What a node does for shells.
#include "actors/cluster/cluster_state.hpp"
#include "actors/cluster/host/hosted_session.hpp"
#include "actors/cluster/master/step_board.hpp"
#include "actors/console/console.hpp"
#include "actors/console/inspection.hpp"
#include "schema/fail.hpp"

namespace actorflow {

using detail::ClusterState;

void ClusterState::set_console(Console* console) {
  const std::lock_guard lock{console_mutex_};
  console_ = console;
}

WireMessage ClusterState::answer_shell(WireMessage request) {
  if (const std::shared_lock lock{console_mutex_}; console_ != nullptr)
    return console_->answer(request);
  const auto sessions = all_hosted();
  const LinkPtr master = sessions.empty() ? nullptr : sessions.begin()->second->master_link();
  if (master && master != messenger_.self() && !request.fields.contains("forwarded")) {
    // A master that is frozen must not keep the shell from finding that out.
    std::future<WireMessage> sign_of_life = messenger_.ask(master, message_of(Verb::status, {0}));
    if (sign_of_life.wait_for(std::chrono::seconds{1}) == std::future_status::ready) {
      request.fields.set("forwarded", true);
      request.numbers = {0};
      return messenger_.ask(master, std::move(request)).get();
    }
  }
  return Console{runtime_, this, {}, false}.answer(request);
}

bool ClusterState::cancel_step(uint64_t number) {
  std::unique_lock lock{mutex_};
  const auto boards = boards_;
  lock.unlock();
  return std::ranges::any_of(boards, [&](const auto& entry) {
    return entry.second->cancel(number, cancelled_from_shell());
  });
}

bool ClusterState::drop(const TaskName& task) {
  const LinkPtr link = messenger_.dialled(directory_.find(task).address);
  if (link) link->close();
  return link != nullptr;
}

}  // namespace actorflow
