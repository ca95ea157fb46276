// What tracing adds to the `mlp` step, from short stretches with it off and on in turns.
#include <fmt/format.h>

#include <actorflow/actorflow.hpp>

#include "actors/device.hpp"

namespace {

using namespace actorflow;

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main() try {
  constexpr int64_t batch = 128;
  constexpr int stretch = 20;
  Graph graph;
  const Output images = graph.placeholder<float>("images", {batch, 784});
  const Output labels = graph.placeholder<int64_t>("labels", {batch});
  const Output logits = nn::dense(relu(nn::dense(relu(nn::dense(images, 512)), 256)), 10);
  const Output loss = mean(softmax_cross_entropy(logits, labels));
  const Operation train = Adam{}.minimize(loss);
  Session session{graph};
  const Tensors records =
      session.run({}, Fetches{random_uniform(sizes(graph, {batch, 784})),
                              cast(10 * random_uniform(sizes(graph, {batch})), DType::int64)});
  const Feeds feeds{{images, records[0]}, {labels, records[1]}};
  const auto microseconds_a_step = [&] {
    const int64_t start = nanoseconds_now();
    for (int i = 0; i < stretch; ++i) session.run(feeds, {loss}, {train});
    return static_cast<double>(nanoseconds_now() - start) / 1000 / stretch;
  };

  const Runtime runtime = session.runtime();
  Tracer& tracer = detail::RuntimeAccess::state(runtime).tracer;
  std::vector<double> untraced;
  std::vector<double> ratios;
  size_t events = 0;
  for (int round = 0; round < 101; ++round) {
    untraced.push_back(microseconds_a_step());
    tracer.start(stretch);
    ratios.push_back(microseconds_a_step() / untraced.back());
    events = tracer.ended(true).at(0)->events().size();
  }
  fmt::print("a step takes {:.0f} us, and {:+.1f}% when its {} events are recorded\n",
             median(untraced), 100 * (median(ratios) - 1), events);
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
