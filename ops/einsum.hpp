// What an `Einsum` node's equation says about its axes.
#pragma once

#include <actorflow/op_registry.hpp>

namespace actorflow {

/// A letter, or for an axis within an ellipsis, its place from the end of that: -1, -2 and so on.
using Label = int;
using Labels = std::vector<Label>;

struct EinsumAxes {
  /// Throws if the equation is malformed or does not fit the inputs.
  explicit EinsumAxes(const NodeView& node);

  Shape shape_of(const Labels& labels) const;

  /// A label for each axis; none for an input of unknown rank.
  std::vector<Labels> inputs;
  /// Nothing if its rank is unknown.
  std::optional<Labels> output;
  /// After broadcasting.
  std::map<Label, int64_t> sizes;
};

}  // namespace actorflow
