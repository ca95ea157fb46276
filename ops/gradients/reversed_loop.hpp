#pragma once

#include "ops/frame_layout.hpp"
#include "ops/loop_values.hpp"

namespace actorflow {

/// A loop that goes through the iterations of another, last to first. The forward loop gains a
/// counter, and a list for each of its tensors that is needed here. A dead tensor is recalled dead,
/// so branches are retraced with no further ado.
class ReversedLoop {
 public:
  /// `firsts` are the values that it carries, and `shapes` what stays true of them. `outer` is the
  /// reversal of the loop around `forward`, if there is one.
  ReversedLoop(Graph graph, const FrameLayout::Contents& forward, ReversedLoop* outer,
               const Outputs& firsts, const std::vector<Shape>& shapes);

  /// The `LoopCond` of a loop. Throws if it is not made as TensorFlow makes loops.
  static const Node& condition_of(const FrameLayout::Contents& loop);
  /// The `Merge` whose last value an `Exit` gives.
  static const Node& merge_of(const Node& exit);

  /// What the body sees of each value.
  const Outputs& current() const { return current_; }
  /// Carries one more value, and returns what the body sees of it.
  Output add_value(const Output& first, const Shape& shape);
  /// Returns the last of each value.
  Outputs close(const Outputs& next) const;

  /// `x` for use in the body: if it is of a forward loop, as it was in the matching iteration.
  Output relay(const Output& x);
  /// While it lives, a node that mixes forward and backward tensors gets the forward ones relayed.
  Graph::Scope body_scope();

 private:
  bool is_reversed(const Frame* frame) const;
  LoopValue add_forward_value(const Output& first) const;
  Output recall(const Output& x);

  Graph graph_;
  const Frame* forward_;
  ReversedLoop* outer_;
  std::string frame_name_;

  /// Of the forward loop: live in its parent frame when it begins, and in the iterations that go
  /// on.
  Output forward_begin_;
  Output forward_goes_on_;
  Output forward_pivot_;
  Output forward_index_;

  Operation begin_;
  Output goes_on_;
  Output pivot_;
  Output index_;
  std::vector<LoopValue> values_;
  Outputs current_;
  std::map<Edge, Output> recalled_;
};

}  // namespace actorflow
