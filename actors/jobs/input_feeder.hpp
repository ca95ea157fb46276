#pragma once

#include <thread>

#include <actorflow/ops/queue.hpp>

#include "actors/jobs/examples.hpp"
#include "actors/state/shuffle_buffer.hpp"

namespace actorflow {

/// The shuffling queue in front of a training step, and the nodes that fill it.
struct InputQueue {
  InputQueue(Graph& graph, const Examples& examples, int64_t batch_size, int64_t shuffle_buffer);

  /// How many records one enqueue brings.
  int64_t chunk_size;
  ShuffleOptions options;
  Queue queue;
  Output features;
  Output labels;
  Operation enqueue;
  Operation close;
};

/// Keeps an input queue full from a thread of its own, epoch after epoch. The sequence that leaves
/// the queue depends on the seed alone, so the whole input position is one count of records.
class InputFeeder {
 public:
  /// Makes the queue go on as if `records_committed` had left it.
  InputFeeder(Session& session, const InputQueue& input, const Examples& examples,
              int64_t records_committed);

  /// For when the queue has turned out to be closed: throws what stopped the feeding, if anything.
  void rethrow_failure();

 private:
  void feed(int64_t records_committed, const std::stop_token& stop);
  std::vector<int64_t> rest_of_epoch(int64_t epoch, int64_t records_done) const;

  Session& session_;
  const InputQueue& input_;
  const Examples& examples_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace actorflow
