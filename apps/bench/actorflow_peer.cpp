// actorflow on the workloads of workloads.py, timed the same way, through the public API.
#include <fmt/format.h>

#include <iostream>
#include <numeric>
#include <random>

#include <actorflow/actorflow.hpp>

namespace actorflow {
namespace {

using Clock = std::chrono::steady_clock;

struct Workload {
  Shape batch;
  std::vector<int64_t> widths;
  bool trains;
};

Output build_logits(Output x, const Workload& workload) {
  if (workload.batch.rank() == 4) {
    for (const int64_t filters : {32, 64})
      x = max_pool(relu(nn::conv2d(x, filters, 5, {.padding = Padding::same})));
    x = nn::flatten(x);
  }
  for (const int64_t width : workload.widths) x = relu(nn::dense(x, width));
  return nn::dense(x, 10);
}

std::vector<Feeds> random_batches(const Output& x, const Output& y, const Workload& workload) {
  std::mt19937 random;
  std::vector<Feeds> batches(16);
  for (Feeds& feeds : batches) {
    Tensor features{DType::float32, workload.batch};
    Tensor labels{DType::int64, {workload.batch[0]}};
    for (float& value : features.mutable_values<float>())
      value = std::uniform_real_distribution<float>{}(random);
    for (int64_t& label : labels.mutable_values<int64_t>())
      label = static_cast<int64_t>(random() % 10);
    feeds = {{x, features}, {y, labels}};
  }
  return batches;
}

/// In microseconds, rising.
std::vector<double> step_times(const Workload& workload, double seconds) {
  Graph graph;
  Shape shape = workload.batch;
  shape.set(0, any);
  const Output x = graph.placeholder<float>("x", shape);
  const Output y = graph.placeholder<int64_t>("y", {any});
  Output result = build_logits(x, workload);
  Targets targets;
  if (workload.trains) {
    result = mean(softmax_cross_entropy(result, y));
    targets.push_back(Adam{.learning_rate = 1e-3}.minimize(result));
  }
  Session session{graph};
  const std::vector<Feeds> batches = random_batches(x, y, workload);
  constexpr size_t least_steps = 5;
  for (size_t i = 0; i < least_steps; ++i) session.run(batches[i], {result}, targets);

  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::duration<double>{seconds};
  while (Clock::now() < deadline || times.size() < least_steps) {
    const auto start = Clock::now();
    session.run(batches[times.size() % batches.size()], {result}, targets);
    times.push_back(std::chrono::duration<double, std::micro>{Clock::now() - start}.count());
  }
  std::sort(times.begin(), times.end());
  return times;
}

int run(const std::vector<std::string>& arguments) {
  const std::map<std::string, Workload> workloads{{"predict", {{1, 784}, {256, 128}, false}},
                                                  {"mlp", {{128, 784}, {512, 256}, true}},
                                                  {"cnn", {{128, 28, 28, 1}, {1024}, true}}};
  if (arguments.size() != 3 || !workloads.contains(arguments[0]) || arguments[1] != "--seconds") {
    std::cerr << "usage: actorflow-bench predict|mlp|cnn --seconds S\n";
    return 2;
  }
  const Workload& workload = workloads.at(arguments[0]);
  const std::vector<double> times = step_times(workload, std::stod(arguments[2]));
  const double median = (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
  const double mean = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  fmt::print(
      R"({{"peer": "actorflow", "workload": "{}", "batch": {}, "us": {:.1f}, "mean_us": {:.1f}}})"
      "\n",
      arguments[0], workload.batch[0], median, mean);
  return 0;
}

}  // namespace
}  // namespace actorflow

int main(int argc, char** argv) {
  try {
    return actorflow::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
