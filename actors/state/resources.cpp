#include "actors/state/resources.hpp"

#include "ops/placement/attributes.hpp"
#include "schema/fail.hpp"
#include "schema/hash.hpp"

namespace actorflow {

namespace {

std::string describe(const ResourceInfo& info) {
  std::vector<std::string> types;
  for (const auto& [dtype, shape] : info.components) {
    types.push_back(fmt::format(" {} {}", dtype, shape));
  }
  return fmt::format("a {}{}{}", to_string(info.kind), types.empty() ? "" : " of",
                     fmt::join(types, ","));
}

}  // namespace

bool is_transient(const Node& node) { return node.def.attrs.get_or(attr::transient, false); }

uint64_t random_key(uint64_t seed, std::string_view name) {
  constexpr int replica = 0;
  return hash64(fmt::format("{}:{}:{}", seed, replica, name));
}

uint64_t random_key(uint64_t seed, const NodeDef& def, std::string_view name) {
  const auto first = def.attrs.get_or<int64_t>("seed", 0);
  const auto second = def.attrs.get_or<int64_t>("seed2", 0);
  if (first == 0 && second == 0) return random_key(seed, name);
  return random_key(seed, fmt::format("{}:{}", first, second));
}

std::shared_ptr<Resource> Resources::start(const Node& node) {
  const ResourceInfo& info = *node.outputs[0].resource;
  auto resource =
      std::make_shared<Resource>(Resource{.info = info, .is_transient = is_transient(node)});
  if (info.kind != ResourceInfo::Kind::variable) {
    const RandomStream random{random_key(seed_, node.def, info.name)};
    resource->queue = spawn(runtime_.system, QueueServer{info.name, QueueSpec::of(node.def), random,
                                                         runtime_.first_device().resources.pool});
    return resource;
  }
  VariableEntry entry{.cell = {info.name, info.components[0]}};
  const auto owner = resources_.find(node.def.attrs.get_or<std::string>(attr::slot_of, ""));
  if (owner != resources_.end() && owner->second->variable) {
    entry.actor = owner->second->variable->actor;
    entry.standing = owner->second->variable->standing;
    entry.rank = owner->second->variable->rank;
    resource->is_slot = true;
  } else {
    LeaseTable leases;
    entry.standing = leases.standing();
    entry.actor = spawn(runtime_.system, std::move(leases));
    entry.rank = runtime_.next_rank++;
  }
  resource->variable = std::move(entry);
  return resource;
}

Resources::Declared Resources::declare(const Node& node) {
  const ResourceInfo& info = *node.outputs[0].resource;
  const auto container = node.def.attrs.get_or<std::string>("container", "");
  const std::lock_guard lock{mutex_};
  bool is_new = false;
  const auto make = [&] {
    is_new = true;
    return start(node);
  };
  std::shared_ptr<Resource> resource;
  if (const auto known = resources_.find(info.name); known != resources_.end()) {
    resource = known->second;
  } else {
    resource =
        container.empty() ? make() : runtime_.containers.find_or_add(container, info.name, make);
  }
  if (resource->info != info) {
    fail(ErrorCode::already_exists, "{} declares \"{}\" as {}, but it is {} already", node.label(),
         info.name, describe(info), describe(resource->info));
  }
  return {*(resources_[info.name] = resource), is_new};
}

Resource& Resources::find(const ResourceInfo& info) {
  const std::lock_guard lock{mutex_};
  const auto found = resources_.find(info.name);
  if (found == resources_.end() || found->second->info != info) {
    fail(ErrorCode::failed_precondition, "the session has no \"{}\" that is {}", info.name,
         describe(info));
  }
  return *found->second;
}

VariableEntry& Resources::variable(const ResourceInfo& info) { return *find(info).variable; }
std::shared_ptr<QueueActor> Resources::queue(const ResourceInfo& info) { return find(info).queue; }

void Resources::start_input(const ResourceInfo& info, InputReader::Source source) {
  auto reader = std::make_shared<InputReader>(std::move(source), queue(info));
  const std::lock_guard lock{mutex_};
  inputs_[info.name] = std::move(reader);
}

std::map<std::string, std::shared_ptr<InputReader>> Resources::inputs() {
  const std::lock_guard lock{mutex_};
  return inputs_;
}

RandomSite& Resources::random_site(const std::string& name) {
  const std::lock_guard lock{mutex_};
  return random_sites_[name];
}

std::map<std::string, std::shared_ptr<Resource>> Resources::all() {
  const std::lock_guard lock{mutex_};
  return resources_;
}

std::vector<VariableEntry*> Resources::variables() {
  const std::lock_guard lock{mutex_};
  std::vector<VariableEntry*> all;
  for (const auto& named : resources_) {
    if (named.second->variable && !named.second->is_transient)
      all.push_back(&*named.second->variable);
  }
  std::ranges::sort(all, {}, &VariableEntry::rank);
  return all;
}

std::map<std::string, std::shared_ptr<QueueActor>> Resources::queues() {
  const std::lock_guard lock{mutex_};
  std::map<std::string, std::shared_ptr<QueueActor>> all;
  for (const auto& [name, resource] : resources_) {
    if (resource->info.kind == ResourceInfo::Kind::queue && !resource->is_transient)
      all[name] = resource->queue;
  }
  return all;
}

std::map<std::string, uint64_t> Resources::random_draws() {
  const std::lock_guard lock{mutex_};
  std::map<std::string, uint64_t> draws;
  for (const auto& [name, site] : random_sites_) draws[name] = site.draws;
  return draws;
}

}  // namespace actorflow
