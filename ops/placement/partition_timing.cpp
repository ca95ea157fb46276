#include "ops/placement/partition_timing.hpp"

#include <unordered_set>

#include "ops/frame_layout.hpp"

namespace actorflow {
namespace {

/// The input that is likely to be ready last, of those that are computed on the same device.
const Node* last_input(const Node& node, const DeviceOfNode& device_of) {
  const Node* last = nullptr;
  for (const Edge edge : dependencies(node)) {
    const Node* source = edge.node;
    const bool computed_here = source->output_frame == nullptr && source->frame == nullptr &&
                               !source->inputs.empty() && source->effect() != Effect::reads &&
                               device_of.at(source) == device_of.at(&node);
    if (computed_here && (last == nullptr || source->id > last->id)) last = source;
  }
  return last;
}

bool depends_on(const Node* user, const Node* source) {
  std::unordered_set<const Node*> seen;
  std::vector<const Node*> open{user};
  while (!open.empty()) {
    const Node* node = open.back();
    open.pop_back();
    for (const Edge edge : dependencies(*node)) {
      if (edge.node == source) return true;
      if (edge.node->id > source->id && seen.insert(edge.node).second) open.push_back(edge.node);
    }
  }
  return false;
}

}  // namespace

const Node* latest_moment_to_ask(std::span<const Node* const> users, double bytes,
                                 const DeviceOfNode& device_of, const CostModel& costs) {
  const auto is_in_loop = [](const Node* user) {
    return user->output_frame != nullptr || user->frame != nullptr;
  };
  if (users.empty() || std::ranges::any_of(users, is_in_loop)) return nullptr;
  // Estimates are rough, and a tensor that comes too late costs more than one that comes early.
  constexpr double margin = 1.5;
  double needed =
      margin * (CostModel::transfer_seconds(0, true) + CostModel::transfer_seconds(bytes, true));
  const Node* moment = last_input(**std::ranges::min_element(users, {}, &Node::id), device_of);
  for (; moment != nullptr && needed > 0; moment = last_input(*moment, device_of)) {
    needed -= costs.compute_seconds(*moment);
  }
  const auto follows = [&](const Node* user) { return depends_on(user, moment); };
  return moment != nullptr && std::ranges::all_of(users, follows) ? moment : nullptr;
}

}  // namespace actorflow
