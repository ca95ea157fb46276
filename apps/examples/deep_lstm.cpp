// Model parallelism. Under TF_CONFIG, each worker holds a layer: start this on the chief, and this
// or `actorflow node` on the others. Without it, three devices of this process do.
#include "deep_lstm.hpp"

#include <charconv>
#include <iostream>

namespace {

using namespace actorflow;

struct Arguments {
  int64_t steps = 300;
  int64_t in_flight = 1;
  bool one_loop = false;
};

std::optional<Arguments> parse(const std::vector<std::string_view>& words) {
  Arguments arguments;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--one-loop") {
      arguments.one_loop = true;
      continue;
    }
    if ((words[i] != "--steps" && words[i] != "--in-flight") || i + 1 == words.size()) return {};
    int64_t& number = words[i] == "--steps" ? arguments.steps : arguments.in_flight;
    const std::string_view text = words[++i];
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || number < 1) return {};
  }
  return arguments;
}

void train(const Cluster& cluster, int local_devices, const Arguments& arguments) {
  example::DeepLstmOptions options{.one_loop = arguments.one_loop};
  for (const TaskName& worker : cluster.spec().workers())
    options.devices.push_back(worker.device().to_string());
  for (int device = 0; cluster.spec().empty() && device < local_devices; ++device)
    options.devices.push_back("/device:CPU:" + std::to_string(device));
  if (options.devices.empty()) throw Error{ErrorCode::invalid_argument, "there is no worker"};

  const example::DeepLstm model{options};
  Session session{model.graph, {.cluster = cluster}};
  const auto start = std::chrono::steady_clock::now();
  const std::vector<float> losses = model.train(session, arguments.steps, arguments.in_flight);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::cout << options.devices.size() << " layers: the loss went from " << losses.front() << " to "
            << losses.back() << ", at " << time.count() / static_cast<double>(losses.size())
            << " ms a step\n";
}

void take_part(const Arguments& arguments) {
  ClusterOptions options = ClusterOptions::from_environment();
  if (options.spec.empty()) options.devices = 3;
  const Cluster cluster{options};
  if (!cluster.is_chief()) return cluster.join();
  try {
    train(cluster, options.devices, arguments);
  } catch (const Error& error) {
    cluster.stop(error.what());
    throw;
  }
  cluster.stop();
}

}  // namespace

int main(int argc, char** argv) try {
  const std::optional<Arguments> arguments = parse({argv + 1, argv + argc});
  if (!arguments) {
    std::cerr << "usage: deep-lstm [--steps N] [--in-flight N] [--one-loop]\n";
    return 2;
  }
  take_part(*arguments);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
