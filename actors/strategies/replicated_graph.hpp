// The graph that a strategy runs. The model's own nodes are in it as the first copy. Those of any
// other are named by its number alone, so random nodes draw the same wherever it runs.
#pragma once

#include "actors/strategies/node_homes.hpp"
#include "actors/strategies/share_plan.hpp"

namespace actorflow {

/// Transient variables on one device, which stand in for the model's.
struct VariableMirror {
  std::string prefix;
  DeviceName device;
  /// By the name of each of the model's variables, the handles of it and of its stand-in.
  std::map<std::string, std::pair<Output, Output>> handles{};
};

/// How some of the model's nodes are copied.
struct CopyRules {
  std::string prefix;
  /// For the nodes that have no home of their own, and with a mirror for all.
  DeviceName device;
  const VariableMirror* mirror = nullptr;
  /// Whether it changes variables, besides those of its mirror.
  bool writes = true;
  /// If it is set, the copy is of an update: it takes these in place of the contributions, and does
  /// not wait for the batch.
  const std::map<Inlet, Output>* means = nullptr;
};

class ReplicatedGraph {
 public:
  /// One copy of the model's `compute` nodes.
  struct Copy {
    std::string prefix;
    DeviceName device;
    /// It may be fed. A backup's must be.
    Outputs batch;
    /// As int32.
    Output records{};
  };

  /// Adds the inputs and the first copy. Each input also gets `input_attrs`, and its "replica".
  ReplicatedGraph(const StepAnatomy& step, const ReplicaLayout& layout, const SharePlan& shares,
                  const Attrs& input_attrs, bool obeys_model);

  const StepAnatomy& step() const { return step_; }
  const ReplicaLayout& layout() const { return layout_; }
  const NodeHomes& homes() const { return homes_; }
  Graph graph() const { return graph_; }
  const std::vector<Input>& inputs() const { return inputs_; }
  const std::vector<Copy>& copies() const { return copies_; }

  /// The next copy, of `nodes`.
  void add_copy(const NodeList& nodes, bool writes, const VariableMirror* mirror = nullptr);
  void copy_nodes(const NodeList& nodes, const CopyRules& rules);
  /// Of the variables that `nodes` declare, but for `left_out`.
  VariableMirror add_mirror(const std::string& prefix, const DeviceName& device,
                            const NodeList& nodes, const std::set<std::string>& left_out = {});

  /// In the copy that has this prefix or, if that has none of its own, in the first.
  Operation find(const std::string& prefix, const Node& node) const;
  Output find(const std::string& prefix, Edge edge) const;
  Targets find(const std::string& prefix, const NodeList& nodes) const;

 private:
  void add_inputs(const SharePlan& shares, const Attrs& attrs);
  /// Takes the next copy's batch, and returns the node that gives it in place of the model's.
  NodeDef begin_copy();
  std::vector<NodeDef> copied_defs(const NodeList& nodes, const CopyRules& rules) const;
  void import(std::vector<NodeDef> defs);

  const StepAnatomy& step_;
  const ReplicaLayout& layout_;
  NodeHomes homes_;
  Graph graph_;
  std::vector<Input> inputs_;
  std::vector<Copy> copies_;
};

Output read_where_declared(const Output& handle);

}  // namespace actorflow
