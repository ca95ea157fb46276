#include "ops/import/node_index.hpp"

#include "schema/fail.hpp"

namespace actorflow {

NodeIndex::NodeIndex(const std::vector<NodeDef>& nodes) : nodes_{nodes} {
  positions_.reserve(nodes.size());
  for (size_t i = 0; i < nodes.size(); ++i) positions_.emplace(nodes[i].name, i);
}

size_t NodeIndex::position(const std::string& name) const {
  const auto found = positions_.find(name);
  return found == positions_.end() ? none : found->second;
}

const NodeDef* NodeIndex::find(const std::string& name) const {
  const size_t found = position(name);
  return found == none ? nullptr : &nodes_[found];
}

std::string NodeIndex::fresh_name(const std::string& wanted) {
  std::string name = wanted;
  while (positions_.contains(name) || !given_out_.emplace(name, 0).second)
    name = fmt::format("{}_{}", wanted, ++given_out_[wanted]);
  return name;
}

std::vector<size_t> NodeIndex::sources(size_t node) const {
  std::vector<size_t> found;
  for (const TensorName& input : nodes_[node].inputs) found.push_back(position(input.node));
  for (const std::string& name : nodes_[node].control_inputs) found.push_back(position(name));
  std::erase(found, none);
  return found;
}

std::vector<size_t> NodeIndex::sources_first() const {
  std::vector<std::vector<size_t>> users(nodes_.size());
  std::vector<size_t> waiting(nodes_.size());
  std::vector<size_t> order;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    for (const size_t source : sources(node)) {
      if (nodes_[source].op.ends_with("NextIteration")) continue;
      users[source].push_back(node);
      ++waiting[node];
    }
    if (waiting[node] == 0) order.push_back(node);
  }
  for (size_t next = 0; next < order.size(); ++next) {
    for (const size_t user : users[order[next]]) {
      if (--waiting[user] == 0) order.push_back(user);
    }
  }
  for (size_t node = 0; node < nodes_.size(); ++node) {
    if (waiting[node] > 0) order.push_back(node);
  }
  return order;
}

std::vector<bool> NodeIndex::needed_by(const std::vector<std::string>& roots) const {
  std::vector<bool> needed(nodes_.size());
  std::vector<size_t> pending;
  pending.reserve(roots.size());
  for (const std::string& root : roots) pending.push_back(position(root));
  while (!pending.empty()) {
    const size_t node = pending.back();
    pending.pop_back();
    if (node == none || needed[node]) continue;
    needed[node] = true;
    for (const size_t source : sources(node)) pending.push_back(source);
  }
  return needed;
}

}  // namespace actorflow
