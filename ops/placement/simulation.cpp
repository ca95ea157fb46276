#include "ops/placement/simulation.hpp"

#include "ops/frame_layout.hpp"

namespace actorflow {
namespace {

/// Up to this size, a constant is copied into each piece that uses it.
constexpr double most_copied_bytes = 4096;

const CostModel& costs_of(const PlacerOptions& options) {
  static const CostModel estimates;
  return options.costs != nullptr ? *options.costs : estimates;
}

}  // namespace

StepSimulation::StepSimulation(const NodePositions& nodes, const PlacerOptions& options)
    : nodes_{nodes},
      costs_{costs_of(options)},
      home_{options.home},
      free_from_(options.devices.size()) {
  std::map<std::pair<std::string, int>, size_t> numbers;
  for (const DeviceName& device : options.devices) {
    const std::pair task{device.job.value_or(""), device.task.value_or(0)};
    tasks_.push_back(numbers.emplace(task, numbers.size()).first->second);
  }
  runs_.reserve(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    runs_.push_back({costs_.compute_seconds(nodes[node])});
  }
}

std::optional<size_t> StepSimulation::source_of(Edge edge) const {
  const Node& node = *edge.node;
  const size_t position = nodes_.of(&node);
  if (position == NodePositions::absent || node.def.op == "Placeholder") return home_;
  const bool is_copied = node.effect() == Effect::declares ||
                         (node.def.op == "Const" && bytes(edge) <= most_copied_bytes);
  return is_copied ? std::nullopt : runs_[position].device;
}

double StepSimulation::transfer_seconds(const Node& node, double bytes, size_t from,
                                        size_t to) const {
  if (from == to) return 0;
  const double times = CostModel::iterations(home_of(node));
  return times * CostModel::transfer_seconds(bytes / times, tasks_[from] != tasks_[to]);
}

double StepSimulation::output_bytes(const Node& node) const {
  double total = 0;
  for (int port = 0; port < std::ssize(node.outputs); ++port) total += bytes({&node, port});
  return total;
}

double StepSimulation::inbound_seconds(size_t node, size_t device) const {
  std::vector<Edge> inputs = dependencies(nodes_[node]);
  // By id, so that the sum is rounded the same way each time.
  std::ranges::sort(inputs, {}, [](Edge edge) { return std::pair{edge.node->id, edge.port}; });
  inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
  double total = 0;
  for (const Edge input : inputs) {
    const std::optional<size_t> source = source_of(input);
    if (!source || source == device || sent_.contains({input, device})) continue;
    total += transfer_seconds(*input.node, bytes(input), *source, device);
  }
  return total;
}

double StepSimulation::inputs_ready(size_t node, size_t device) const {
  double ready = 0;
  for (const Edge input : dependencies(nodes_[node])) {
    const size_t position = nodes_.of(input.node);
    const double made = position == NodePositions::absent ? 0 : runs_[position].end;
    const size_t source = source_of(input).value_or(device);
    ready = std::max(ready, made + transfer_seconds(*input.node, bytes(input), source, device));
  }
  return ready;
}

double StepSimulation::earliest_start(size_t node, size_t device) const {
  return std::max(inputs_ready(node, device), free_from_[device]);
}

void StepSimulation::run(size_t node, size_t device) {
  NodeRun& run = runs_[node];
  // What computes nothing neither waits for the device nor holds it.
  if (run.seconds > 0) {
    run.end = free_from_[device] = earliest_start(node, device) + run.seconds;
  } else {
    run.end = inputs_ready(node, device);
  }
  run.device = device;
  for (const Edge input : dependencies(nodes_[node])) {
    if (source_of(input).value_or(device) != device) sent_.emplace(input, device);
  }
}

double StepSimulation::end() const {
  std::vector<bool> is_used(nodes_.size());
  double last = 0;
  for (size_t position = nodes_.size(); position-- > 0;) {
    const Node& node = nodes_[position];
    const bool is_fetched = !is_used[position] && node.output_frame == nullptr;
    const size_t from = is_fetched ? runs_[position].device.value_or(home_) : home_;
    last = std::max(last,
                    runs_[position].end + transfer_seconds(node, output_bytes(node), from, home_));
    for (const Edge input : dependencies(node)) {
      if (nodes_.of(input.node) != NodePositions::absent) is_used[nodes_.of(input.node)] = true;
    }
  }
  return last;
}

double simulate(std::span<const Node* const> nodes, const DeviceOfNode& device_of,
                const PlacerOptions& options) {
  const NodePositions positions{nodes};
  StepSimulation simulation{positions, options};
  for (size_t node = 0; node < nodes.size(); ++node) {
    simulation.run(node, device_of.at(nodes[node]));
  }
  return simulation.end();
}

}  // namespace actorflow
