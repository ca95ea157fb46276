#include "actors/jobs/input_feeder.hpp"

#include "actors/session/session_state.hpp"

namespace actorflow {
namespace {

/// Large enough that waking the feeder is rare, unless records are large too.
int64_t chunk_size_for(const Examples& examples, int64_t batch_size) {
  constexpr int64_t chunk_bytes = 2 << 20;
  constexpr int64_t most_records = 4096;
  const auto record_bytes = static_cast<int64_t>(examples.features.rows(0, 1).byte_size());
  return std::min(std::max(std::min(chunk_bytes / record_bytes, most_records), batch_size),
                  examples.size());
}

Output batch_placeholder(Graph& graph, std::string_view name, const TensorType& record) {
  return graph.placeholder(name, record.dtype, Shape{any}.followed_by(record.shape));
}

}  // namespace

InputQueue::InputQueue(Graph& graph, const Examples& examples, int64_t batch_size,
                       int64_t shuffle_buffer)
    : chunk_size{chunk_size_for(examples, batch_size)} {
  const int64_t mixed = std::min(shuffle_buffer, examples.size());
  options = {
      .capacity = mixed + 2 * chunk_size, .min_after_dequeue = mixed, .window = examples.size()};
  const auto scope = graph.name_scope("input");
  const std::vector<TensorType> types = examples.record_types();
  queue = Queue::shuffling(graph, "queue", types, options);
  features = batch_placeholder(graph, "features", types[0]);
  labels = batch_placeholder(graph, "labels", types[1]);
  enqueue = queue.enqueue_many({features, labels});
  close = queue.close();
}

InputFeeder::InputFeeder(Session& session, const InputQueue& input, const Examples& examples,
                         int64_t records_committed)
    : session_{session}, input_{input}, examples_{examples} {
  detail::SessionState::of(session).resume_input_queue(input.queue.handle(), records_committed);
  thread_ = std::jthread{[this, records_committed](const std::stop_token& stop) {
    try {
      feed(records_committed, stop);
    } catch (...) {
      if (stop.stop_requested()) return;
      failure_ = std::current_exception();
      session_.run_async({}, {}, {input_.close}, [](const Result<Tensors>&) {});
    }
  }};
}

void InputFeeder::rethrow_failure() {
  thread_.request_stop();
  thread_.join();
  if (failure_) std::rethrow_exception(failure_);
}

void InputFeeder::feed(int64_t records_committed, const std::stop_token& stop) {
  int64_t records_done = records_committed % examples_.size();
  for (int64_t epoch = records_committed / examples_.size();; ++epoch) {
    const std::vector<int64_t> order = rest_of_epoch(epoch, std::exchange(records_done, 0));
    for (std::span rest{order}; !rest.empty();) {
      const size_t count = std::min<size_t>(input_.chunk_size, rest.size());
      const Tensors chunk = examples_.gather(rest.first(count));
      session_.run({{input_.features, chunk[0]}, {input_.labels, chunk[1]}}, {}, {input_.enqueue},
                   {.stop = stop});
      rest = rest.subspan(count);
    }
  }
}

/// Replays the queue's draws on record numbers, which leaves the rest in the queue's own order.
std::vector<int64_t> InputFeeder::rest_of_epoch(int64_t epoch, int64_t records_done) const {
  const uint64_t seed = session_.seed();
  const ShuffleRule rule{input_.options.min_after_dequeue,
                         input_.options.window,
                         {random_key(seed, input_.queue.handle().name())}};
  const RandomStream epoch_order{random_key(seed, "input/order"), static_cast<uint64_t>(epoch)};
  ShuffleBuffer<int64_t> buffer{rule, epoch * examples_.size()};
  for (const int64_t record : shuffled(examples_.records, epoch_order)) buffer.push(record);
  for (int64_t i = 0; i < records_done; ++i) buffer.draw();
  return {buffer.elements().begin(), buffer.elements().end()};
}

}  // namespace actorflow
