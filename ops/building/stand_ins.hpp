// A graph from elsewhere may hold nodes that cannot run here, and that its user never needs. Each
// is replaced by a node of the same name and inputs, whose attributes `op` and `reason` tell why:
// - `Unsupported` keeps any step that needs it from starting;
// - `Invalid` fails when it runs, and so does no harm in a branch that is not taken.
#pragma once

#include "ops/node.hpp"

namespace actorflow {

/// The op that a stand-in stands for; for any other node, its own.
const std::string& original_op(const NodeDef& def);
/// Makes `def` a stand-in of op `kind`.
void replace_by_stand_in(NodeDef& def, const std::string& kind, const std::string& reason);

class StandIns {
 public:
  /// Notes what `defs` tell of each other's outputs.
  StandIns(std::span<const NodeDef> defs, const ImportOptions& options);

  /// Like `infer`. If only the shapes are wrong, the check is left to the step.
  void infer_or_replace(Node& node) const;

 private:
  /// What is known of a node's output apart from the node.
  struct Hint {
    std::optional<DType> fed;
    std::optional<DType> consumed;
  };

  void note(const TensorName& output, const Hint& hint);
  std::vector<DType> guess_outputs(const NodeDef& def) const;

  bool allow_files_;
  std::unordered_map<std::string, std::map<int, Hint>> hints_;
};

/// Throws, listing them all, if any of `nodes` is `Unsupported`.
void require_supported(std::span<const Node* const> nodes);

}  // namespace actorflow
