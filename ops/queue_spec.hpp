#pragma once

#include <actorflow/graph_def.hpp>

namespace actorflow {

/// What a queue's node declares.
struct QueueSpec {
  /// Throws if the attributes make no usable queue.
  static QueueSpec of(const NodeDef& def);

  std::vector<TensorType> components;
  int64_t capacity = INT64_MAX;
  /// 0 for a FIFO queue, which is a shuffling queue that has only its oldest element to draw.
  int64_t min_after_dequeue = 0;
  int64_t window = 0;
  /// As in TensorFlow: for a shuffling queue that `Queue::shuffling` did not make.
  bool among_all = false;
};

}  // namespace actorflow
