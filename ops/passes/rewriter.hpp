#pragma once

#include <actorflow/passes.hpp>

#include "ops/node.hpp"

namespace actorflow {

/// What the fetches and the targets depend on, short of the feeds, in id order.
std::vector<const Node*> needed_nodes(const Program& program);

/// Copies the nodes that a program needs into a new graph, inputs first, and lets rules put other
/// nodes in their places. Shapes are inferred afresh, so none rests on a tensor that is now fed.
class Rewriter {
 public:
  /// A node of the program, whose inputs lead into the new graph.
  struct Draft {
    NodeDef def;
    const OpDef* op = nullptr;
    std::vector<Edge> inputs;
    std::vector<const Node*> control_inputs;
  };
  /// What the users of a node get in its place.
  struct Replacement {
    /// For targets.
    const Node* node = nullptr;
    std::vector<Edge> outputs{};
    /// Null if there is nothing to wait for.
    const Node* control = nullptr;

    static Replacement by(const Node& node);
  };
  /// Gives nothing, to leave the node to the next rule.
  using Rule = std::function<std::optional<Replacement>(Rewriter&, const Draft&)>;

  /// The result may still hold nodes that the rules left unused.
  static Program apply(const Program& program, std::span<const Rule> rules);

  /// Its `def` gets the names of its inputs.
  const Node& add(Draft draft);
  /// `wanted`, or a name like it that no node has in either graph.
  std::string fresh_name(const std::string& wanted) const;

 private:
  explicit Rewriter(const Program& program) : program_{program} {}

  void add_feeds();
  Draft draft_of(const Node& node) const;
  Edge mapped(Edge edge) const;
  Program finish() const;

  const Program& program_;
  Graph graph_;
  std::map<Edge, Edge> feeds_;
  std::unordered_map<const Node*, Replacement> replacements_;
};

Rewriter::Rule identity_removal();
Rewriter::Rule constant_folding(Evaluator evaluate, size_t most_bytes);
/// It keeps every node that it does not merge, so it comes last.
Rewriter::Rule subexpression_elimination();

/// `optimize` without its last pruning, which a compiler that starts from the fetches can spare.
Program optimize_leaving_unused(const Program& program, const Evaluator& evaluate);

}  // namespace actorflow
