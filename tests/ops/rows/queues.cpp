#include <actorflow/ops/input.hpp>

#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// Puts the rows of `matrix()` in a queue, closes it, and builds `use` after that.
OpRow on_full_queue(const std::string& op, Output (*use)(const Queue&), const Tensor& expected) {
  const auto build = [=](In x) {
    const std::vector<TensorType> types{{x[0].dtype(), {3}}};
    const Queue queue = op == "RandomShuffleQueueV2"
                            ? Queue::shuffling(x[0].graph(), "q", types, {4, 1})
                            : Queue::fifo(x[0].graph(), "q", types, 4);
    return after(queue.enqueue({x[0]}), [&] {
      return after(queue.enqueue_many({x[1]}),
                   [&] { return after(queue.close(), [&] { return use(queue); }); });
    });
  };
  return {op, {reals({1, 2, 3}), reals({4, 5, 6}, {1, 3})}, build, expected};
}

Output padded_pair(In x) {
  const Queue queue = Queue::padding(x[0].graph(), "q", {{x[0].dtype(), {any, any}}}, 2);
  return after(queue.enqueue({x[0]}), [&] {
    return after(queue.enqueue({x[1]}), [&] { return queue.dequeue_many(2)[0]; });
  });
}

Output first_after_restart(In x) {
  const Input input{x[0].graph(), "input", Dataset::from_tensors({matrix().cast(x[0].dtype())})};
  return after(input.next()[0],
               [&] { return after(input.restart(), [&] { return input.next()[0]; }); });
}

Output under_mutex(In x) {
  const Mutex mutex{x[0].graph(), "mutex"};
  return after(mutex.acquire(), [&] { return after(mutex.release(), [&] { return -x[0]; }); });
}

Output saved_and_restored(In x) {
  static const Scratch scratch;
  const Output folder = x[0].graph().constant((scratch / "tensors").string());
  return after(save(folder, {{"x", x[0]}}), [&] { return restore(folder, "x", x[0].dtype()); });
}

Rows queue_rows() {
  Rows rows{
      on_full_queue(
          "QueueDequeueV2", [](const Queue& q) { return q.dequeue()[0]; }, reals({1, 2, 3})),
      on_full_queue(
          "QueueDequeueManyV2", [](const Queue& q) { return q.dequeue_many(2)[0]; }, matrix()),
      on_full_queue(
          "QueueSizeV2", [](const Queue& q) { return q.size(); }, Tensor::scalar(2)),
      on_full_queue(
          "RandomShuffleQueueV2", [](const Queue& q) { return sum(q.dequeue_many(2)[0]); },
          real(21)),
  };
  for (const auto* op : {"FIFOQueueV2", "QueueEnqueueV2", "QueueEnqueueManyV2", "QueueCloseV2",
                         "QueueDequeueUpToV2"}) {
    rows.push_back(on_full_queue(
        op, [](const Queue& q) { return q.dequeue_up_to(9)[0]; }, matrix()));
  }
  rows.push_back({"PaddingFIFOQueueV2",
                  {reals({1, 2}, {1, 2}), reals({3, 4}, {2, 1})},
                  padded_pair,
                  reals({1, 2, 0, 0, 3, 0, 4, 0}, {2, 2, 2})});
  for (const auto* op : {"MutexV2", "MutexAcquire", "MutexRelease"}) {
    rows.push_back({op, {real(1)}, under_mutex, real(-1)});
  }
  for (const auto* op : {"InputQueue", "InputRestart"}) {
    rows.push_back({op, {real(1)}, first_after_restart, reals({1, 2, 3})});
  }
  for (const auto* op : {"Save", "Restore"}) {
    rows.push_back({op, {matrix()}, saved_and_restored, matrix()});
  }
  return rows;
}

const TablePart part{queue_rows};

}  // namespace
}  // namespace actorflow::test
