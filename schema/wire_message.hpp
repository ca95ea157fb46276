#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// All that one process says to another. What the parts mean depends on `kind`.
struct WireMessage {
  uint16_t kind = 0;
  std::vector<uint64_t> numbers{};
  /// They travel apart from the rest, bit for bit and at any size. One may have no value.
  Tensors tensors{};
  /// Empty in the messages of a step.
  Attrs fields{};
};

}  // namespace actorflow
