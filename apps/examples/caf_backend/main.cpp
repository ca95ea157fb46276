// A CAF back end that learns how long its requests take, from its own stream of events.
//
// Sources put events in a queue, and send the next only once the last has found room, so they can
// never outrun the learner. The device, the variables and the queue are actors of its own system.
#include <actorflow/actorflow.hpp>
#include <actorflow/caf.hpp>
#include <caf/all.hpp>
#include <iostream>
#include <random>

using namespace actorflow;

namespace {

constexpr int sources = 4;
constexpr int events_per_source = 4000;
constexpr int batch = 32;

struct LatencyModel {
  Graph graph;
  /// The megabytes and the joins of a request, and its milliseconds.
  Queue events = Queue::fifo(graph, "events", {{DType::float32, {2}}, {DType::float32, {1}}}, 128);
  Outputs next = events.dequeue_many(batch);
  Variable costs = graph.variable("costs", Tensor{DType::float32, {2, 1}});
  Output loss = mean(square(matmul(next[0], costs) - next[1]));
  Operation train = Sgd{.learning_rate = 0.2}.minimize(loss);
};

void send_events(caf::event_based_actor* self, const caf::actor& queue, int left) {
  if (left == 0) return;
  thread_local std::mt19937 random{1};
  std::uniform_real_distribution<float> amount{0, 1};
  const float megabytes = amount(random);
  const float joins = amount(random);
  const Tensors event{Tensor::of<float>({megabytes, joins}),
                      Tensor::of<float>({3 * megabytes + 7 * joins})};
  self->request(queue, caf::infinite, caf::put_atom::value, event).then([=](caf::ok_atom) {
    send_events(self, queue, left - 1);
  });
}

void learn(caf::event_based_actor* self, const caf::actor& step, int left) {
  if (left == 0) return;
  self->request(step, caf::infinite, Tensors{}).then([=](const Tensors& /*loss*/) {
    learn(self, step, left - 1);
  });
}

}  // namespace

int main() try {
  caf::actor_system_config config;
  caf::actor_system system{config};
  const LatencyModel model;
  const auto session =
      std::make_shared<Session>(model.graph, SessionOptions{.runtime = runtime_in(system, 1)});
  const caf::actor queue = queue_actor(session, model.events);
  const caf::actor costs = variable_actor(session, model.costs);
  const caf::actor step = step_actor(session, {}, {model.loss}, {model.train});

  for (int i = 0; i < sources; ++i) system.spawn(send_events, queue, events_per_source);
  const caf::scoped_actor self{system};
  self->wait_for(system.spawn(learn, step, sources * events_per_source / batch));

  bool is_right = false;
  self->request(costs, caf::infinite, caf::get_atom::value)
      .receive(
          [&](const Tensor& learned) {
            const auto values = learned.values<float>();
            std::cout << "after " << session->step() << " steps: " << values[0]
                      << " ms a megabyte, and " << values[1] << " ms a join\n";
            is_right = std::abs(values[0] - 3) < 0.01 && std::abs(values[1] - 7) < 0.01;
          },
          [&](const caf::error& error) { std::cerr << system.render(error) << '\n'; });
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
