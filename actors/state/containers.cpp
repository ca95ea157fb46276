#include "actors/state/containers.hpp"

#include "actors/state/fence.hpp"

namespace actorflow {

std::shared_ptr<Resource> Containers::find_or_add(
    const std::string& container, const std::string& name,
    const std::function<std::shared_ptr<Resource>()>& make) {
  const std::lock_guard lock{mutex_};
  if (const auto found = containers_.find(container);
      found != containers_.end() && found->second.contains(name)) {
    return found->second.at(name);
  }
  std::shared_ptr<Resource> made = make();
  return containers_[container][name] = std::move(made);
}

std::vector<std::string> Containers::names() const {
  const std::lock_guard lock{mutex_};
  std::vector<std::string> names;
  for (const auto& named : containers_) names.push_back(named.first);
  return names;
}

std::vector<ContainerEntry> Containers::list(std::string_view container) const {
  const std::lock_guard lock{mutex_};
  const auto found = containers_.find(container);
  std::vector<ContainerEntry> entries;
  if (found == containers_.end()) return entries;
  for (const auto& [name, resource] : found->second) {
    entries.push_back({name.substr(0, name.rfind('@')), std::string{to_string(resource->info.kind)},
                       resource->info.components});
  }
  return entries;
}

void Containers::reset(std::string_view container) {
  const std::lock_guard adoption{adoption_mutex};
  std::vector<std::shared_ptr<Resource>> in_use;
  {
    const std::lock_guard lock{mutex_};
    const auto found = containers_.find(container);
    if (found == containers_.end()) return;
    // What an open session has stays, so that it is still the one that later sessions share.
    std::erase_if(found->second, [](const auto& named) { return named.second.use_count() == 1; });
    for (const auto& named : found->second) in_use.push_back(named.second);
    if (in_use.empty()) containers_.erase(found);
  }
  std::vector<VariableEntry*> variables;
  for (const auto& resource : in_use) {
    if (resource->variable) variables.push_back(&*resource->variable);
    if (resource->queue) resource->queue->send(QueueServer::Reset{});
  }
  std::ranges::sort(variables, {}, &VariableEntry::rank);
  const Fence fence{variables, {}, Fence::Access::write};
  for (VariableEntry* variable : variables) variable->cell.replace({});
}

}  // namespace actorflow
