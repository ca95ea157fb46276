#include "actors/cluster/master/planner.hpp"

namespace actorflow {

Planner::Planner(const Roster& roster, const SessionOptions& options)
    : roster_{roster}, compress_floats_{options.compress_floats} {
  placer_.devices = roster.devices();
  while (roster.task_of(placer_.home) != roster.own_task()) ++placer_.home;
  placer_.home_is_client = roster.is_client() && roster.seats().size() > 1;
  placer_.soft = options.soft_placement;
  placer_.has_kernel = [&roster](const std::string& op, size_t device) {
    // This process may have registered more since the session opened.
    if (roster.task_of(device) == roster.own_task()) return find_kernel(op, "CPU") != nullptr;
    return roster.seats()[roster.task_of(device)].kernels.contains(op);
  };
  placer_.settled = &settled_;
  placer_.costs = &costs_;
}

std::map<size_t, std::vector<const Node*>> Planner::settle(
    const std::vector<const Node*>& graph, const std::vector<const Node*>& declarations) {
  const std::lock_guard lock{mutex_};
  PlacerOptions lenient = placer_;
  lenient.lenient = true;
  const Placement placement = place(graph, lenient);
  std::map<size_t, std::vector<const Node*>> by_task;
  for (const Node* node : declarations) {
    const size_t device = settled_[node->def.name] = placement.device_of.at(node);
    by_task[roster_.task_of(device)].push_back(node);
  }
  return by_task;
}

std::optional<size_t> Planner::task_of(const std::string& node) {
  const std::lock_guard lock{mutex_};
  const auto found = settled_.find(node);
  return found == settled_.end() ? std::nullopt : std::optional{roster_.task_of(found->second)};
}

std::shared_ptr<ClusterPlan> Planner::plan(const Signature& signature, Program program,
                                           bool initializes) {
  const std::vector<const Node*> nodes = nodes_to_place(program);
  std::unique_lock lock{mutex_};
  Placement placement = place(nodes, placer_);
  // A random node counts its draws where it runs.
  for (const Node* node : nodes) {
    if (node->effect() == Effect::random)
      settled_.emplace(node->def.name, placement.device_of.at(node));
  }
  const bool compress = compress_floats_ && !initializes;
  std::shared_ptr<ClusterPlan> made =
      enroll(signature, program, placement.device_of, compress, lock);
  // With compression, results depend on the placement, and so that must not depend on timing.
  if (placement.had_choices && !compress) {
    made->draft = std::make_shared<ClusterPlan::Draft>(
        ClusterPlan::Draft{std::move(program), std::move(placement.device_of)});
  }
  return made;
}

std::shared_ptr<ClusterPlan> Planner::improve(const ClusterPlan& measured) {
  constexpr double worth_moving = 0.8;
  const ClusterPlan::Draft& draft = *measured.draft;
  const std::vector<const Node*> nodes = nodes_to_place(draft.program);
  std::unique_lock lock{mutex_};
  for (const auto& [node, measurement] : measured.measurements) costs_.record(node, measurement);
  const Placement placement = place(nodes, placer_);
  if (simulate(nodes, placement.device_of, placer_) >
      worth_moving * simulate(nodes, draft.device_of, placer_))
    return nullptr;
  return enroll(measured.signature, draft.program, placement.device_of, false, lock);
}

std::shared_ptr<ClusterPlan> Planner::enroll(const Signature& signature, const Program& program,
                                             const DeviceOfNode& device_of, bool compress,
                                             std::unique_lock<std::mutex>& lock) {
  const Partition pieces = partition(program, device_of, {placer_.devices, costs_, compress});
  lock.unlock();
  return std::make_shared<ClusterPlan>(roster_, signature, pieces);
}

}  // namespace actorflow
