#include <openssl/ssl.h>

#include <climits>
#include <thread>

#include "tests/cluster/on_task.hpp"
#include "tests/support/network_peers.hpp"

namespace actorflow::test {
namespace {

/// A linear regression, with its weights on a server if it is `spread`.
struct Regression {
  explicit Regression(bool spread) {
    const auto server = graph.device_scope(spread ? "/job:ps/task:0" : "");
    weights = graph.variable("weights", Tensor{DType::float64, {8, 1}});
    const auto worker = graph.device_scope(spread ? "/job:worker/task:1" : "");
    const Output x = graph.constant(random_tensor({32, 8}, 1));
    loss = mean(square(matmul(x, weights) - graph.constant(random_tensor({32, 1}, 2))));
    train = Sgd{.learning_rate = 1e-4}.minimize(loss);
  }

  Graph graph;
  Variable weights;
  Output loss;
  Operation train;
};

TEST_CASE("a peer with no certificate or another cluster's is refused while training goes on",
          "[cluster][network]") {
  const Scratch scratch;
  make_certificates(scratch / "ours");
  make_certificates(scratch / "theirs");
  // The stranger trusts us, so that it is our side that refuses.
  put_file(scratch / "theirs/ca.crt",
           contents_of(scratch / "theirs/ca.crt") + contents_of(scratch / "ours/ca.crt"));
  Record<std::string> warnings;
  const TestCluster cluster{{{"ps", 1}, {"worker", 2}}, [&](ClusterOptions& options) {
                              options.security.certificates = scratch / "ours";
                              options.on_warning = [&](const auto& text) { warnings.add(text); };
                            }};
  const Regression model{true};
  Session session{model.graph, {.cluster = cluster.chief()}};
  std::atomic<int> steps{0};
  std::optional<std::string> failure;
  std::jthread training{[&](const std::stop_token& stop) {
    try {
      for (; !stop.stop_requested(); ++steps) session.run({}, {}, {model.train});
    } catch (const Error& error) {
      failure = error.what();
      steps = INT_MAX;
    }
  }};

  RecordingPeer plain;
  RecordingPeer foreign{{.security = {scratch / "theirs"}}};
  for (const TaskName& task : cluster.spec().tasks()) {
    const std::string& address = cluster.spec().address(task);
    const auto is_refused = [&](const std::string& reason, const std::function<void()>& intrude) {
      const size_t warned = warnings.size();
      intrude();
      CHECK_THAT(warnings.at(warned), Contains("refused") && Contains(reason));
      const int before = steps;
      REQUIRE(eventually([&] { return steps > before || steps == INT_MAX; }));
    };
    const auto say = [&](std::string_view bytes) {
      const RawPeer stranger{address};
      stranger.write(bytes);
      stranger.read_to_end();
    };
    is_refused("no certificate", [&] { RawPeer{address}.try_tls(TLS1_3_VERSION); });
    is_refused("not valid in this cluster", [&] { CHECK_THROWS(foreign.connect(address)); });
    is_refused("does not use TLS", [&] { CHECK_THROWS(plain.connect(address)); });
    is_refused("does not speak", [&] { say("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"); });
    is_refused("TLS failed", [&] { say("\x16" + std::string(5000, '\xfe')); });
  }
  training.request_stop();
  training.join();
  REQUIRE(failure.value_or("") == "");
  CHECK(session.step() == steps);

  const Regression twin{false};
  Session alone{twin.graph};
  for (int step = 0; step < steps; ++step) alone.run({}, {}, {twin.train});
  const auto [trained] = session.run({}, {model.weights});
  const auto [expected] = alone.run({}, {twin.weights});
  CHECK(distance(trained, Tensor{DType::float64, {8, 1}}) > 1e-5);
  CHECK(distance(trained, expected) < 1e-6);
}

}  // namespace
}  // namespace actorflow::test
