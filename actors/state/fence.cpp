#include "actors/state/fence.hpp"

#include <future>

namespace actorflow {
namespace {

/// Has `send` pass on a function, and waits for the value that it is called with.
template <class Reply, class Send>
Reply ask(const Send& send) {
  const auto promise = std::make_shared<std::promise<Reply>>();
  std::future<Reply> reply = promise->get_future();
  send([promise](Reply value) { promise->set_value(std::move(value)); });
  return reply.get();
}

struct Holder final : Applicant {
  bool is_cancelled() const override { return false; }
  void withdrawn() override {}
  void granted() override { std::exchange(reply, nullptr)(true); }

  std::function<void(bool)> reply;
};

}  // namespace

Fence::Fence(const std::vector<VariableEntry*>& variables, Queues queues, Access access)
    : queues_{std::move(queues)} {
  for (const VariableEntry* variable : variables) {
    if (!leased_.empty() && leased_.back() == variable->actor) continue;
    Holder holder;
    ask<bool>([&](const auto& reply) {
      holder.reply = reply;
      variable->actor->send(LeaseTable::Acquire{&holder, access == Access::write});
    });
    leased_.push_back(variable->actor);
  }
  for (const auto& named : queues_) {
    ask<bool>([&](const auto& reply) {
      named.second->send(QueueServer::Pause{true, [reply] { reply(true); }});
    });
  }
}

Fence::~Fence() {
  for (const auto& named : queues_) named.second->send(QueueServer::Pause{false});
  for (const auto& actor : leased_) actor->send(LeaseTable::Release{});
}

std::map<std::string, QueueContents> Fence::export_queues() const {
  std::map<std::string, QueueContents> contents;
  for (const auto& named : queues_) {
    const auto request = [&](const auto& reply) { named.second->send(QueueServer::Export{reply}); };
    contents[named.first] = ask<Result<QueueContents>>(request).value();
  }
  return contents;
}

}  // namespace actorflow
