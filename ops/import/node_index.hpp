// Finding one's way in a list of nodes that has not been checked: it may have cycles, missing
// inputs and names that are used twice.
#pragma once

#include <unordered_map>

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// The list must outlive it. Nodes may change, but not their names, and it knows of no later ones.
class NodeIndex {
 public:
  static constexpr size_t none = SIZE_MAX;

  explicit NodeIndex(const std::vector<NodeDef>& nodes);

  size_t position(const std::string& name) const;
  /// Null if there is none.
  const NodeDef* find(const std::string& name) const;
  /// `wanted`, or that with a number if a node has it or it was given out before.
  std::string fresh_name(const std::string& wanted);

  /// The positions of the nodes that this one takes values or control edges from.
  std::vector<size_t> sources(size_t node) const;
  /// Each node after its sources, except where they make a cycle.
  std::vector<size_t> sources_first() const;
  /// For each node, whether it is one of these or they depend on it.
  std::vector<bool> needed_by(const std::vector<std::string>& roots) const;

 private:
  const std::vector<NodeDef>& nodes_;
  std::unordered_map<std::string, size_t> positions_;
  std::unordered_map<std::string, int> given_out_;
};

}  // namespace actorflow
