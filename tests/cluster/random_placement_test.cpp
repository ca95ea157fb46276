// Random graphs, with every node on a random device, against the same graphs on one.
#include <random>

#include "tests/support/support.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {
namespace {

const Shape square_shape{3, 3};

/// Square matrices, made by ops, branches and loops that nest.
class RandomGraph {
 public:
  explicit RandomGraph(uint64_t seed) : random_{seed} {
    input = graph.placeholder<float>("input", square_shape);
    Outputs known{input};
    for (unsigned i = 0; i < 3; ++i) {
      variables_.push_back(
          graph.variable("w", random_tensor(square_shape, i).cast(DType::float32)));
      known.push_back(variables_.back());
    }
    grow(known, 4 + below(5), 0);
    const Output loss = sum(known.back() * variables_[0]) + sum(pick(known));
    fetches = {loss, pick(known), known.back()};
    train = Momentum{.learning_rate = 0.05}.minimize(loss);
    const auto after = graph.control_dependencies({train});
    fetches.push_back(while_loop(
        {graph.constant(0), variables_[0].read()}, [](const Outputs& now) { return now[0] < 2; },
        [&](const Outputs& now) {
          return Outputs{now[0] + 1, now[1] * loss};
        })[1]);
  }

  Graph scattered_over(const std::vector<std::string>& devices) {
    GraphDef def = graph.to_def();
    for (NodeDef& node : def.nodes) {
      const bool is_free = node.attrs.contains("_slot_of") || below(5) == 0;
      node.device = is_free ? "" : devices[below(devices.size())];
      node.attrs.erase("_class");
    }
    return Graph{def};
  }

  Graph graph;
  Output input;
  Outputs fetches;
  Operation train;

 private:
  size_t below(size_t limit) { return random_() % limit; }
  Output pick(const Outputs& known) {
    return known[known.size() - 1 - below(1 + below(known.size()))];
  }

  Output grown(Outputs known, int depth) {
    grow(known, 1 + below(3), depth);
    return known.back();
  }

  void grow(Outputs& known, size_t count, int depth) {
    for (size_t i = 0; i < count; ++i) known.push_back(make(known, depth));
  }

  Output make(const Outputs& known, int depth) {
    const Output a = pick(known);
    const Output b = pick(known);
    switch (below(depth < 2 ? 10 : 6)) {
      case 0:
        return a + b;
      case 1:
        return tanh(matmul(a, b));
      case 2:
        return sigmoid(a) * b;
      case 3: {
        const auto after = graph.control_dependencies({b});
        return identity(a) * 0.5;
      }
      case 4:
        return a +
               gather_rows(variables_[below(3)], graph.constant(Tensor::of<int32_t>({2, 0, 2})));
      case 5:
        return a * random_uniform(sizes(graph, square_shape));
      case 6:
      case 7:
        return cond(
            sum(a) > sum(b), [&] { return Outputs{grown(known, depth + 1)}; },
            [&] { return Outputs{grown(known, depth + 1)}; })[0];
      default:
        return loop(known, a, depth);
    }
  }

  Output loop(Outputs known, const Output& first, int depth) {
    const auto turns = static_cast<int>(below(4));
    const auto body = [&](const Outputs& now) {
      known.push_back(now[1]);
      return Outputs{now[0] + 1, tanh(grown(known, depth + 1) + now[1])};
    };
    return while_loop({graph.constant(0), first},
                      [&](const Outputs& now) { return now[0] < turns; }, body,
                      {.parallel_iterations = below(2) == 0 ? 1 : 10})[1];
  }

  std::mt19937_64 random_;
  std::vector<Variable> variables_;
};

/// What three training steps fetch, and then the variables.
Tensors results_of(const RandomGraph& model, const Graph& graph, const SessionOptions& options) {
  Session session{graph, options};
  Outputs fetches;
  for (const Output& fetch : model.fetches) fetches.push_back(graph.output(fetch.name()));
  Tensors results;
  for (unsigned step = 0; step < 3; ++step) {
    const Feed feed{graph.output(model.input.name()),
                    random_tensor(square_shape, step + 7).cast(DType::float32)};
    const Tensors fetched = session.run({feed}, fetches, {graph.operation(model.train.name())},
                                        RunOptions::within(30s));
    results.insert(results.end(), fetched.begin(), fetched.end());
  }
  results.push_back(Tensor::scalar(session.step()));
  for (const auto& entry : session.snapshot().variables) results.push_back(entry.second);
  return results;
}

void check_against_one_device(const Cluster& master, const std::vector<std::string>& devices,
                              int cases) {
  const char* more = std::getenv("ACTORFLOW_RANDOM_GRAPHS");
  const Runtime runtime{1};
  for (int seed = 0; seed < (more != nullptr ? std::atoi(more) : cases); ++seed) {
    CAPTURE(seed);
    RandomGraph model{static_cast<uint64_t>(seed) + 1000 * devices.size()};
    const bool optimize = seed % 3 != 0;
    const Tensors expected =
        results_of(model, model.graph, {.runtime = runtime, .optimize = optimize});
    const Tensors found =
        results_of(model, model.scattered_over(devices),
                   {.cluster = master, .batch_ops = seed % 7 != 0, .optimize = optimize});
    REQUIRE(found == expected);
  }
}

TEST_CASE("random graphs placed at random over three tasks give the results of one device",
          "[cluster]") {
  const TestCluster cluster{{{"worker", 3}}};
  check_against_one_device(cluster.chief(),
                           {"/job:worker/task:0", "/job:worker/task:1", "/job:worker/task:2"}, 60);
}

TEST_CASE("so they do from a client, over tasks that have two devices", "[cluster]") {
  const TestCluster cluster{{{"ps", 1}, {"worker", 1}},
                            [](ClusterOptions& task) { task.devices = 2; }};
  check_against_one_device(cluster.client(),
                           {"/job:ps/cpu:0", "/job:ps/cpu:1", "/job:worker/cpu:0",
                            "/job:worker/cpu:1", "/job:localhost"},
                           20);
}

TEST_CASE("so they do over the devices of one process", "[cluster]") {
  check_against_one_device(Cluster{{.devices = 2, .threads = 2}}, {"/cpu:0", "/cpu:1"}, 20);
}

}  // namespace
}  // namespace actorflow::test
