#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

struct ShuffleOptions {
  int64_t capacity = any;
  /// Until the queue is closed, a dequeue leaves this many elements behind to mix with.
  int64_t min_after_dequeue = 0;
  /// If not 0, each run of this many elements is shuffled by itself and drained before the next.
  int64_t window = 0;
};

/// A queue of elements, each a tuple of tensors. A step that must wait for room or for elements
/// blocks no thread. If it is cancelled or times out before it has changed anything else, the
/// elements that it took go back.
class Queue {
 public:
  /// A `capacity` of `any` is unbounded.
  static Queue fifo(Graph graph, std::string_view name, const std::vector<TensorType>& components,
                    int64_t capacity);
  /// A FIFO queue whose components may have sizes of `any`: dequeuing many pads each with zeros or
  /// empty strings, to the largest in the batch.
  static Queue padding(Graph graph, std::string_view name,
                       const std::vector<TensorType>& components, int64_t capacity);
  /// Draws among the oldest `min_after_dequeue + 1` elements, by the session's seed and the number
  /// of elements dequeued so far, so timing cannot change the order.
  static Queue shuffling(Graph graph, std::string_view name,
                         const std::vector<TensorType>& components, const ShuffleOptions& options);

  Queue() = default;
  /// From a queue's node, as found in a loaded graph.
  explicit Queue(Output handle);
  const Output& handle() const { return handle_; }

  /// Fails with `cancelled` if the queue is closed.
  Operation enqueue(const std::vector<Output>& element) const;
  /// Enqueues each row in turn, as there is room.
  Operation enqueue_many(const std::vector<Output>& batch) const;

  /// Fails with `out_of_range` once the queue is closed and empty.
  std::vector<Output> dequeue() const;
  /// Stacks `count` elements, whose shapes must be fully known or padded. Fails with
  /// `out_of_range`, taking none, once the queue is closed and has fewer.
  std::vector<Output> dequeue_many(const Operand& count) const;
  /// Likewise, but gives what is left of a closed queue.
  std::vector<Output> dequeue_up_to(const Operand& count) const;

  /// The number of elements, as int32.
  Output size() const;
  /// Enqueues that are already waiting go on, unless `cancel_pending_enqueues`.
  Operation close(bool cancel_pending_enqueues = false) const;

 private:
  Output handle_;
};

/// A lock that steps take in order of arrival, blocking no thread. A step that fails releases those
/// that it has acquired; one that succeeds may leave a mutex for a later step to release.
class Mutex {
 public:
  Mutex(Graph graph, std::string_view name);

  Operation acquire() const;
  /// Fails with `failed_precondition` if nobody holds it.
  Operation release() const;

 private:
  Output handle_;
};

}  // namespace actorflow
