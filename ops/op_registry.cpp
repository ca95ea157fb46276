#include <actorflow/op_registry.hpp>

#include <mutex>
#include <set>

#include "ops/families/families.hpp"
#include "ops/placement/transfers.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

struct Registry {
  Registry() {
    for (const auto family : op_families) {
      for (OpDef& op : family()) add(std::move(op));
    }
    for (const auto& named : ops) built_in.insert(&named.second);
  }

  void add(OpDef op) {
    require(!op.name.empty() && op.shape_rule, "an op needs a name and a shape rule");
    const std::string name = op.name;
    const std::lock_guard lock{mutex};
    if (!ops.emplace(name, std::move(op)).second) {
      fail(ErrorCode::already_exists, "the op {} is already registered", name);
    }
  }

  std::mutex mutex;
  std::map<std::string, OpDef, std::less<>> ops;
  std::set<const OpDef*> built_in;
};

/// Never destroyed, since graphs with static lifetimes point into it.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

void register_op(OpDef op) {
  require(op.effect != Effect::declares && op.effect != Effect::queue,
          "{}: only built-in ops can declare a resource or be answered by a queue", op.name);
  registry().add(std::move(op));
}

const OpDef* find_op(std::string_view name) {
  const std::lock_guard lock{registry().mutex};
  const auto found = registry().ops.find(name);
  return found == registry().ops.end() ? nullptr : &found->second;
}

bool is_built_in(const OpDef& op) { return registry().built_in.contains(&op); }

std::vector<const OpDef*> registered_ops() {
  const std::lock_guard lock{registry().mutex};
  std::vector<const OpDef*> all;
  for (const auto& entry : registry().ops) {
    if (!transfer::is_op(entry.first)) all.push_back(&entry.second);
  }
  return all;
}

}  // namespace actorflow
