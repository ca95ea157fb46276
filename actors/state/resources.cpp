#include "actors/state/resources.hpp"

#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {

uint64_t random_key(uint64_t seed, std::string_view node) {
  constexpr int replica = 0;
  return hash64(fmt::format("{}:{}:{}", seed, replica, node));
}

VariableEntry& Resources::add_variable(const Node& node) {
  const std::lock_guard lock{mutex_};
  const auto owner = variables_.find(node.def.attrs.get_or<std::string>(attr::slot_of, ""));
  VariableEntry entry{{}, node.id, {node.def.name, node.outputs[0].resource->components[0]}};
  if (owner == variables_.end()) {
    entry.actor = spawn(runtime_.system, LeaseTable{});
  } else {
    entry.actor = owner->second.actor;
    entry.rank = owner->second.rank;
  }
  return variables_.emplace(node.def.name, std::move(entry)).first->second;
}

QueueActor& Resources::add_queue(const Node& node) {
  const std::string& name = node.def.name;
  QueueServer server{
      name, QueueSpec::of(node.def), {random_key(seed_, name)}, runtime_.device.resources.pool};
  const std::lock_guard lock{mutex_};
  return *(queues_[name] = spawn(runtime_.system, std::move(server)));
}

VariableEntry& Resources::variable(const std::string& name) {
  const std::lock_guard lock{mutex_};
  return variables_.at(name);
}

std::shared_ptr<QueueActor> Resources::queue(const std::string& name) {
  const std::lock_guard lock{mutex_};
  return queues_.at(name);
}

RandomSite& Resources::random_site(const std::string& name) {
  const std::lock_guard lock{mutex_};
  const auto [site, added] = random_sites_.try_emplace(name);
  if (added) site->second.key = random_key(seed_, name);
  return site->second;
}

std::vector<VariableEntry*> Resources::variables() {
  const std::lock_guard lock{mutex_};
  std::vector<VariableEntry*> all;
  for (auto& named : variables_) all.push_back(&named.second);
  std::sort(all.begin(), all.end(), [](const auto* a, const auto* b) { return a->rank < b->rank; });
  return all;
}

std::map<std::string, std::shared_ptr<QueueActor>> Resources::queues() {
  const std::lock_guard lock{mutex_};
  return queues_;
}

std::map<std::string, uint64_t> Resources::random_draws() {
  const std::lock_guard lock{mutex_};
  std::map<std::string, uint64_t> draws;
  for (const auto& [name, site] : random_sites_) draws[name] = site.draws;
  return draws;
}

}  // namespace actorflow
