#pragma once

#include "ops/node.hpp"

namespace actorflow {

/// The loops of one graph.
class FrameTable {
 public:
  /// How deep loops may nest, which bounds the recursion of all that walks them.
  static constexpr int most_depth = 64;

  /// Sets the frames of a node that is linked to its inputs: it runs in the innermost of theirs.
  /// Throws if they are of loops that do not nest.
  void place(Node& node);

 private:
  const Frame* frame_entered_by(const Node& enter);

  std::map<std::pair<const Frame*, std::string>, Frame> frames_;
};

/// Whether it is an `Enter` whose value is there in every iteration, and not just the first.
bool is_constant_enter(const Node& node);

}  // namespace actorflow
