#pragma once

#include <mutex>

#include "ops/building/expand_calls.hpp"
#include "ops/building/frames.hpp"

namespace actorflow {
struct ClusterSpec;
namespace detail {
class DatasetStage;
}

/// The nodes of a `Graph`. One thread at a time may add to it, while any may read.
class detail::GraphState {
 public:
  struct Scopes {
    std::string prefix;
    /// Of the scopes within the innermost device function.
    DeviceName device;
    std::vector<std::string> control_inputs;
    std::string container{};
    /// May replace the inputs of each node that is added.
    std::function<void(Outputs&)> adapt_inputs{};
    /// The device functions and the scopes around them, as one.
    std::shared_ptr<const std::function<DeviceName(const NodeDef&)>> choose_device{};
    /// Entries for `attr::colocation`, and the device that they ask for, which overrides the rest.
    std::vector<std::string> colocation{};
    std::string colocated_device{};
    /// If set, it must have the tasks that nodes name.
    std::shared_ptr<const ClusterSpec> cluster{};
  };

  /// Checks the nodes and adds them all, or none. With `import`, those that cannot run are put off
  /// or stood in for. Returns the last one added.
  const Node* add(std::vector<NodeDef> defs, const ImportOptions* import = nullptr);

  size_t size() const;
  const Node* find(std::string_view name) const;
  /// The nodes from id `first` on.
  std::vector<const Node*> nodes(size_t first = 0) const;
  /// The node that gives a variable its initial value, if any.
  const Node* initializer_of(const Node& variable) const;

  /// What an input reads, which no attribute can hold. It goes by the name of the input's node.
  void set_dataset(const std::string& input, std::shared_ptr<const DatasetStage> dataset);
  /// Null if it has none.
  std::shared_ptr<const DatasetStage> dataset(const std::string& input) const;

  // For the building thread alone.

  /// `name` in the current scope, numbered if a node or a scope has had it.
  std::string claim_name(std::string_view name);

  /// The last entry is in force.
  std::vector<Scopes> scopes{1};
  FunctionLibrary functions;

 private:
  class Batch;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<const Node>> nodes_;
  std::unordered_map<std::string_view, const Node*> by_name_;
  std::unordered_map<std::string, int> name_uses_;
  std::unordered_map<std::string, std::shared_ptr<const DatasetStage>> datasets_;
  FrameTable frames_;
  /// The loops' merges whose back edges are still to come, by the name of the node that will.
  std::unordered_multimap<std::string_view, const Node*> open_merges_;
};

using Scopes = detail::GraphState::Scopes;

const Scopes& current_scopes(const Graph& graph);
/// Puts `scopes` in force while the result lives.
Graph::Scope enter_scopes(const Graph& graph, Scopes scopes);

}  // namespace actorflow
