// The inside of a graph, for the code that walks one.
#pragma once

#include <map>
#include <mutex>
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

/// Immutable once in a graph, so any thread may walk from it to its inputs.
struct detail::Node {
  /// Greater than that of each of its inputs.
  size_t id = 0;
  NodeDef def;
  const OpDef* op = nullptr;
  std::vector<Edge> inputs;
  std::vector<const Node*> control_inputs;
  std::vector<ValueInfo> outputs;

  Effect effect() const;
  bool declares(ResourceInfo::Kind kind) const;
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
}  // namespace attr

class detail::GraphState {
 public:
  struct Scopes {
    std::string prefix;
    DeviceName device;
    std::vector<std::string> control_inputs;
  };

  /// Checks the nodes and adds them all, or none. Returns the last one added.
  const Node* add(std::span<const NodeDef> defs);

  size_t size() const;
  const Node* find(std::string_view name) const;
  /// The nodes from id `first` on.
  std::vector<const Node*> nodes(size_t first = 0) const;
  /// The node that gives a variable its initial value, if any.
  const Node* initializer_of(const Node& variable) const;

  /// For the building thread alone. The last entry is in force.
  std::vector<Scopes> scopes{1};
  /// `name` in the current scope, numbered if a node or a scope has had it.
  std::string claim_name(std::string_view name);

 private:
  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<const Node>> nodes_;
  std::unordered_map<std::string_view, const Node*> by_name_;
  std::unordered_map<std::string, int> name_uses_;
};

struct detail::GraphAccess {
  static GraphState& state(const Graph& graph) { return *graph.state_; }
  static Graph graph(const Operation& operation);
  /// Throws if `operation` is empty.
  static const Node& node(const Operation& operation);
  /// Throws unless `operation` is a node of `graph`.
  static const Node& node_in(const Graph& graph, const Operation& operation);
  static Operation operation(const Graph& graph, const Node& node);
  static Graph::Scope enter(const Graph& graph, GraphState::Scopes scopes);
};

using detail::GraphAccess;

inline Edge edge_of(const Output& output) { return {&GraphAccess::node(output), output.port()}; }

/// `roots` and all that they depend on, in id order. An edge that `is_cut` is not followed.
std::vector<const Node*> ancestry(std::vector<const Node*> roots,
                                  const std::function<bool(Edge)>& is_cut = {});

/// Lifts the control dependencies in scope, and names nodes under exactly `prefix`.
Graph::Scope independent_scope(const Graph& graph, const std::string& prefix);

}  // namespace actorflow
