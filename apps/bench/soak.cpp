// Whether memory and actors come back: after many steps, some of them stopped, and many sessions.
#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include <actorflow/actorflow.hpp>

#include "actors/network/network.hpp"

namespace {

using namespace actorflow;
using namespace std::chrono_literals;

double resident_megabytes() {
  double pages = 0;
  std::ifstream{"/proc/self/statm"} >> pages >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

struct SmallModel {
  explicit SmallModel(const std::string& server) {
    {
      const auto there = graph.device_scope(server);
      weights = graph.variable("weights", Tensor{DType::float32, {16, 4}});
      never = Queue::fifo(graph, "empty", {{DType::float32, {}}}, 1).dequeue()[0];
    }
    const auto here = graph.device_scope(server.empty() ? "" : "/job:worker");
    x = graph.placeholder<float>("x", {8, 16});
    loss = mean(square(matmul(x, weights) - 1));
    train = Adam{}.minimize(loss);
  }

  /// Of every hundred, one is cancelled and one runs out of time. Returns whether it committed.
  bool step(Session& session, int64_t number) const {
    const Feeds feeds{{x, Tensor{DType::float32, {8, 16}}}};
    if (number % 50 != 49) return !session.run(feeds, {loss}, {train}).empty();
    std::stop_source stop;
    const bool cancels = number % 100 == 99;
    auto waiting = session.run_future(
        feeds, {never}, {train},
        cancels ? RunOptions{.stop = stop.get_token()} : RunOptions::within(200us));
    stop.request_stop();
    return waiting.get().ok();
  }

  Graph graph;
  Variable weights;
  Output never;
  Output x;
  Output loss;
  Operation train;
};

/// Each task of `places` is in this process, so its memory is counted too.
void soak(std::string_view name, const std::vector<SessionOptions>& places, int64_t steps,
          int sessions) {
  const SmallModel model{places.size() > 1 ? "/job:ps" : ""};
  std::vector<Runtime> runtimes;
  runtimes.reserve(places.size());
  for (const SessionOptions& place : places) runtimes.push_back(Session{Graph{}, place}.runtime());
  const auto actors = [&] {
    std::this_thread::sleep_for(100ms);  // An actor ends a moment after its address.
    size_t count = 0;
    for (const Runtime& runtime : runtimes) count += runtime.stats().actors;
    return count;
  };
  const auto exercise = [&](int64_t step_count, int session_count) {
    for (int i = 0; i < session_count; ++i) {
      Session brief{model.graph, places[0]};
      model.step(brief, i);
    }
    Session lasting{model.graph, places[0]};
    int64_t stopped = 0;
    for (int64_t i = 0; i < step_count; ++i) stopped += model.step(lasting, i) ? 0 : 1;
    return std::pair{stopped, resident_megabytes()};
  };
  const size_t first_actors = actors();
  const double warm = exercise(steps / 20, sessions / 20).second;
  const auto [stopped, last] = exercise(steps, sessions);
  fmt::print(
      "{}: {} steps ({} stopped) and {} sessions: {:.1f} MB to {:.1f} ({:+.1f}%), {} actors to "
      "{}\n",
      name, steps, stopped, sessions, warm, last, 100 * (last / warm - 1), first_actors, actors());
}

}  // namespace

int main(int argc, char** argv) try {
  const int64_t steps = argc > 1 ? std::stoll(argv[1]) : 1'000'000;
  const auto sessions = static_cast<int>(steps / 100);
  soak("one process", {{.runtime = Runtime{1}}}, steps, sessions);

  const std::array sockets{bind_loopback(), bind_loopback()};
  const ClusterSpec spec{{{"worker", {sockets[0].address}}, {"ps", {sockets[1].address}}}};
  const Cluster worker{{.spec = spec,
                        .task = TaskName{"worker"},
                        .listening_socket = sockets[0].descriptor,
                        .threads = 1}};
  const Cluster server{{.spec = spec,
                        .task = TaskName{"ps"},
                        .listening_socket = sockets[1].descriptor,
                        .threads = 1}};
  soak("ps=1,worker=1", {{.cluster = worker}, {.cluster = server}}, steps, sessions);

  constexpr auto idle_time = 10s;
  const std::jthread serving{[&](const std::stop_token& stop) { server.join(stop); }};
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(idle_time);
  fmt::print(
      "two idle tasks: {:.3f}% of a core\n",
      100.0 * static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC / idle_time.count());
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
