#include "ops/building/dependency_order.hpp"

#include <unordered_set>

#include "ops/node.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

struct Visit {
  size_t def;
  size_t next_dependency = 0;
};

/// Null once there are no more.
const std::string* dependency(const NodeDef& def, size_t index) {
  const std::span inputs = forward_inputs(def);
  if (index < inputs.size()) return &inputs[index].node;
  index -= inputs.size();
  return index < def.control_inputs.size() ? &def.control_inputs[index] : nullptr;
}

[[noreturn]] void reject_cycle(std::span<const NodeDef> defs, const std::vector<Visit>& path,
                               size_t closing) {
  constexpr size_t shown = 8;
  const NodeDef& def = defs[closing];
  std::vector<std::string_view> names{def.name};
  for (auto visit = path.rbegin(); visit->def != closing; ++visit) {
    if (names.size() <= shown) names.emplace_back(defs[visit->def].name);
  }
  if (names.size() > shown) names.back() = "...";
  fail(ErrorCode::invalid_argument, "{} \"{}\": the graph has a cycle: {} -> {}", def.op, def.name,
       fmt::join(names, " -> "), def.name);
}

}  // namespace

bool has_back_edge(const NodeDef& def) {
  return def.op == "Merge" && def.inputs.size() == 2 && def.attrs.contains(attr::invariant);
}

std::span<const TensorName> forward_inputs(const NodeDef& def) {
  return std::span{def.inputs}.first(has_back_edge(def) ? 1 : def.inputs.size());
}

void mark_back_edges(std::span<NodeDef> defs) {
  std::unordered_set<std::string_view> nexts;
  for (const NodeDef& def : defs) {
    if (def.op == "NextIteration") nexts.insert(def.name);
  }
  for (NodeDef& def : defs) {
    if (def.op != "Merge" || def.inputs.size() != 2 || has_back_edge(def)) continue;
    if (nexts.contains(def.inputs[0].node)) std::swap(def.inputs[0], def.inputs[1]);
    if (nexts.contains(def.inputs[1].node)) def.attrs.set(attr::invariant, Shape::unknown());
  }
}

std::vector<size_t> dependency_order(std::span<const NodeDef> defs) {
  std::unordered_map<std::string_view, size_t> index_of;
  for (size_t i = 0; i < defs.size(); ++i) index_of.emplace(defs[i].name, i);

  enum class Mark { fresh, on_path, done };
  std::vector<Mark> marks(defs.size(), Mark::fresh);
  std::vector<size_t> order;
  std::vector<Visit> path;
  const auto enter = [&](size_t def) {
    if (marks[def] == Mark::on_path) reject_cycle(defs, path, def);
    if (marks[def] == Mark::done) return;
    marks[def] = Mark::on_path;
    path.push_back({def});
  };
  for (size_t root = 0; root < defs.size(); ++root) {
    for (enter(root); !path.empty();) {
      Visit& visit = path.back();
      const std::string* name = dependency(defs[visit.def], visit.next_dependency++);
      if (name == nullptr) {
        marks[visit.def] = Mark::done;
        order.push_back(visit.def);
        path.pop_back();
      } else if (const auto found = index_of.find(*name); found != index_of.end()) {
        enter(found->second);
      }
    }
  }
  return order;
}

}  // namespace actorflow
