// The inside of a graph, for the code that walks one.
#pragma once

#include <atomic>
#include <unordered_map>

#include <actorflow/op_registry.hpp>

namespace actorflow {

using Node = detail::Node;

struct Edge {
  const Node* node = nullptr;
  int port = 0;

  const ValueInfo& info() const;
  auto operator<=>(const Edge&) const = default;
};

/// The nodes of one loop, which run once in each of its iterations. They may use the outputs of the
/// loops around it, and of no loop.
struct Frame {
  std::string name;
  const Frame* parent = nullptr;
  int depth = 1;
  int64_t parallel_iterations = 1;
};

/// Whether `inner` is `outer` or lies within it. Null is outside every loop.
bool is_within(const Frame* inner, const Frame* outer);

/// Immutable once in a graph, so any thread may walk from it to its inputs.
struct detail::Node {
  /// Greater than that of each of its inputs.
  size_t id = 0;
  NodeDef def;
  const OpDef* op = nullptr;
  /// Without the back edge.
  std::vector<Edge> inputs;
  std::vector<const Node*> control_inputs;
  std::vector<ValueInfo> outputs;
  /// Where it runs. An `Enter` runs outside its loop, and an `Exit` inside.
  const Frame* frame = nullptr;
  /// Where its outputs can be used, which is elsewhere only for those two.
  const Frame* output_frame = nullptr;
  /// Whether a step may pass it over, because it is in a branch or a loop.
  bool may_be_dead = false;
  /// Whether it is the `Merge` of a loop's value: the second input of its `def` is a back edge.
  bool merges_loop = false;
  /// The `NextIteration` of that edge. It is set once, when that node is added.
  mutable std::atomic<const Node*> back_edge{nullptr};

  Effect effect() const;
  /// Whether an output may be dead.
  bool gives_dead() const;
  bool declares(ResourceInfo::Kind kind) const;
  /// Whether it is the read that a `Variable` stands for.
  bool is_variable() const;
  /// Such as `MatMul "dense/MatMul"`.
  std::string label() const;
};

inline const ValueInfo& Edge::info() const { return node->outputs[port]; }

/// Attributes of our own.
namespace attr {
/// On a node whose op `writes`: it does so as part of the commit.
inline constexpr const char* commit = "_commit";
inline constexpr const char* trainable = "_trainable";
inline constexpr const char* slot_of = "_slot_of";
/// On an update: optimizers run it too, if their gradients depend on the node that it names.
inline constexpr const char* trains_with = "_trains_with";
inline constexpr const char* window = "_window";
/// On a loop's `Merge`: what stays true of its value's shape.
inline constexpr const char* invariant = "_invariant";
/// On an `UnsortedSegmentSum`: it came from `densify`.
inline constexpr const char* sparse_rows = "_sparse_rows";
}  // namespace attr

struct detail::GraphAccess {
  static GraphState& state(const Graph& graph) { return *graph.state_; }
  static Graph graph(const Operation& operation);
  /// Throws if `operation` is empty.
  static const Node& node(const Operation& operation);
  /// Throws unless `operation` is a node of `graph`.
  static const Node& node_in(const Graph& graph, const Operation& operation);
  static Operation operation(const Graph& graph, const Node& node);
  /// Ends the innermost of the graph's scopes when it is destroyed.
  static Graph::Scope closer(const Graph& graph) { return Graph::Scope{graph.state_}; }
};

using detail::GraphAccess;

inline Edge edge_of(const Output& output) { return {&GraphAccess::node(output), output.port()}; }
inline Output output_of(const Graph& graph, Edge edge) {
  return GraphAccess::operation(graph, *edge.node).output(edge.port);
}

/// `roots` and all that they depend on, in id order. An edge that `is_cut` is not followed;
/// back edges are.
std::vector<const Node*> ancestry(std::vector<const Node*> roots,
                                  const std::function<bool(Edge)>& is_cut = {});

/// In id order, each once.
std::vector<const Node*> as_set(std::vector<const Node*> nodes);

/// All of them, in id order.
std::vector<const Node*> nodes_of(const Graph& graph);
/// What the names of new nodes begin with.
const std::string& name_prefix(const Graph& graph);

/// Lifts the control dependencies in scope, and names nodes under exactly `prefix`.
Graph::Scope independent_scope(const Graph& graph, const std::string& prefix);

}  // namespace actorflow
