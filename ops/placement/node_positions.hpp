#pragma once

#include "ops/node.hpp"

namespace actorflow {

/// Some nodes of one graph, in id order, and where each is among them.
class NodePositions {
 public:
  static constexpr size_t absent = SIZE_MAX;

  explicit NodePositions(std::span<const Node* const> nodes)
      : nodes_{nodes}, by_id_(nodes.empty() ? 0 : nodes.back()->id + 1, absent) {
    for (size_t position = 0; position < nodes.size(); ++position) {
      by_id_.at(nodes[position]->id) = position;
    }
  }

  size_t size() const { return nodes_.size(); }
  const Node& operator[](size_t position) const { return *nodes_[position]; }
  size_t of(const Node* node) const {
    return node != nullptr && node->id < by_id_.size() ? by_id_[node->id] : absent;
  }

 private:
  std::span<const Node* const> nodes_;
  std::vector<size_t> by_id_;
};

}  // namespace actorflow
