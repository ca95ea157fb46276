#include "actors/strategies/node_homes.hpp"

#include "ops/graph_state.hpp"

namespace actorflow {
namespace {

double bytes_of(DType dtype, const Shape& shape) {
  constexpr double guess_for_unknown = 1000;
  auto bytes = static_cast<double>(size_of(dtype)) * (shape.has_rank() ? 1 : guess_for_unknown);
  for (const int64_t size : shape)
    bytes *= size == any ? guess_for_unknown : static_cast<double>(size);
  return bytes;
}

}  // namespace

NodeHomes::NodeHomes(const StepAnatomy& step, const ReplicaLayout& layout, bool obeys_model)
    : obeys_model_{obeys_model} {
  NodeList variables = nodes_of(step.graph);
  std::erase_if(variables,
                [](const Node* node) { return !node->declares(ResourceInfo::Kind::variable); });
  spread_variables(variables, layout.servers);

  for (const Contribution& contribution : step.contributions) {
    near_variables_[contribution.values.node] = of(*contribution.variable);
    if (contribution.rows) near_variables_[contribution.rows->node] = of(*contribution.variable);
  }
  NodeList initializers;
  for (const Node* variable : variables) {
    if (const Node* initializer = GraphAccess::state(step.graph).initializer_of(*variable))
      initializers.push_back(initializer);
  }
  NodeList nodes = ancestry(initializers);
  nodes.insert(nodes.end(), step.update.begin(), step.update.end());
  std::erase_if(nodes, [&](const Node* node) {
    return variable_tied_to(*node) == nullptr &&
           std::ranges::binary_search(step.compute, node->id, {}, &Node::id);
  });
  keep_near_variables(as_set(std::move(nodes)));
}

DeviceName NodeHomes::of(const Node& node, const DeviceName& worker) const {
  if (const ResourceInfo* variable = variable_tied_to(node)) return of(*variable);
  if (const std::optional<DeviceName> asked = asked_by(node)) return *asked;
  if (node.def.op == "Placeholder") return {};
  const auto near = near_variables_.find(&node);
  return near != near_variables_.end() ? near->second : worker;
}

std::optional<DeviceName> NodeHomes::asked_by(const Node& node) const {
  if (!obeys_model_ || node.def.device.empty()) return std::nullopt;
  const DeviceName asked = DeviceName::parse(node.def.device);
  return asked.job ? std::optional{asked} : std::nullopt;
}

void NodeHomes::spread_variables(const NodeList& nodes, const std::vector<DeviceName>& servers) {
  /// A variable with its slots.
  struct Family {
    const Node* head;
    std::vector<std::string> names{};
    double bytes = 0;
  };
  std::vector<Family> families;
  std::map<std::string, size_t> family_of;
  for (const Node* node : nodes) {
    const ResourceInfo& variable = *node->outputs[0].resource;
    const auto owner = family_of.find(node->def.attrs.get_or<std::string>(attr::slot_of, ""));
    const size_t index = owner != family_of.end() ? owner->second : families.size();
    if (!family_of.emplace(variable.name, index).second) continue;
    if (index == families.size()) families.push_back({node});
    families[index].names.push_back(variable.name);
    families[index].bytes += bytes_of(variable.components[0].dtype, variable.components[0].shape);
  }
  std::ranges::stable_sort(families, std::greater{}, &Family::bytes);
  std::vector<double> loads(servers.size());
  for (const Family& family : families) {
    const DeviceName& emptiest = servers[std::ranges::min_element(loads) - loads.begin()];
    const DeviceName device = asked_by(*family.head).value_or(emptiest);
    const auto server =
        std::ranges::find_if(servers, [&](const DeviceName& s) { return on_one_task(s, device); });
    if (server != servers.end()) loads[server - servers.begin()] += family.bytes;
    for (const std::string& name : family.names) variables_[name] = device;
  }
}

/// A node goes with its largest input or, if none has a place yet, with a node that uses it.
void NodeHomes::keep_near_variables(const NodeList& nodes) {
  for (const Node* node : nodes) {
    if (const ResourceInfo* variable = variable_tied_to(*node))
      near_variables_[node] = of(*variable);
    if (near_variables_.contains(node)) continue;
    double largest = -1;
    for (const Edge input : node->inputs) {
      const double bytes = bytes_of(input.info().dtype, input.info().shape);
      if (bytes <= largest || !near_variables_.contains(input.node)) continue;
      largest = bytes;
      near_variables_[node] = near_variables_.at(input.node);
    }
  }
  for (size_t i = nodes.size(); i-- > 0;) {
    if (!near_variables_.contains(nodes[i])) continue;
    const DeviceName device = near_variables_.at(nodes[i]);
    for (const Edge input : nodes[i]->inputs) {
      if (std::ranges::binary_search(nodes, input.node->id, {}, &Node::id))
        near_variables_.emplace(input.node, device);
    }
  }
}

}  // namespace actorflow
