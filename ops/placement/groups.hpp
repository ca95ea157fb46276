// Which nodes share a device.
#pragma once

#include <unordered_set>

#include "ops/placement/constraints.hpp"
#include "ops/placement/node_positions.hpp"

namespace actorflow {

/// Nodes are known by their positions, and a group by that of its first member.
class PlacementGroups {
 public:
  struct Group {
    DeviceConstraints::Id constraint = DeviceConstraints::none;
    /// Where it was placed before, which overrides the constraint.
    std::optional<size_t> settled{};
    /// Whether it has a variable, a queue or a mutex.
    bool holds_state = false;
    /// Whether its members are together whatever they ask for, as those of a variant are.
    bool is_forced = false;
    /// The member that errors name.
    const Node* speaker = nullptr;
    size_t size = 1;
  };

  /// Throws if a constraint cannot be met.
  PlacementGroups(const NodePositions& nodes, const PlacerOptions& options,
                  DeviceConstraints& constraints);

  size_t group_of(size_t node);
  const Group& operator[](size_t node) { return groups_[group_of(node)]; }
  /// Whether the node is in a loop whose members ask for different devices.
  bool is_in_split_loop(const Node& node) const;

 private:
  void name_nodes();
  void find_initial_values();
  void constrain(size_t position);
  std::optional<size_t> settled_device(std::string_view name) const;

  void join_resources(size_t position);
  void join_variants(size_t position);
  void join_irregular_loops();
  void join_colocated(size_t position);
  void join_loops();
  /// Nothing if the members of a loop are not to share a device.
  std::optional<DeviceConstraints::Id> common_constraint(const std::vector<size_t>& members);

  /// Returns whether the two are one group now.
  bool try_join(size_t a, size_t b, bool soft);
  /// Likewise, dropping the device that `loser` asks for, unless that would move state.
  bool give_way(size_t loser, size_t winner);
  /// Lets either constraint win.
  void force_join(size_t a, size_t b);
  void unite(size_t a, size_t b, DeviceConstraints::Id constraint);
  void report_conflict(size_t a, size_t b, std::string_view reason);

  const NodePositions& nodes_;
  const PlacerOptions& options_;
  DeviceConstraints& constraints_;
  std::vector<size_t> parents_;
  std::vector<Group> groups_;
  std::unordered_map<std::string_view, size_t> by_name_;
  std::unordered_map<std::string_view, size_t> by_resource_;
  /// For a node that serves only to compute a variable's initial value, the node that assigns it.
  std::vector<size_t> assigned_by_;
  std::unordered_set<const Frame*> split_loops_;
};

}  // namespace actorflow
