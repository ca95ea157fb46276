// What the placer chooses where it is free to.
#include "tests/cluster/placed_graph.hpp"

namespace actorflow::test {
namespace {

using Tasks = std::set<std::string>;

Output heavy(const Output& x) { return relu(matmul(relu(matmul(x, x)), x)); }

Output noise(Graph& graph, const Shape& shape) {
  return random_uniform(sizes(graph, shape), DType::float32);
}

TEST_CASE("the placer spreads independent heavy branches", "[placement]") {
  const bool one_task = GENERATE(false, true);
  const bool fed = GENERATE(false, true);
  const PlacerOptions options =
      one_task ? devices_of({{"worker", 1}}, 3) : devices_of({{"ps", 1}, {"worker", 3}});
  Graph graph;
  Outputs ends;
  for (const char* name : {"a", "b", "c"}) {
    const auto scope = graph.name_scope(name);
    const Shape shape{1024, 1024};
    ends.push_back(sum(heavy(fed ? graph.placeholder<float>("x", shape) : noise(graph, shape))));
  }
  add_n(ends);

  const PlacedGraph placed{graph, options};
  std::map<char, std::set<size_t>> by_branch;
  DeviceOfNode all_at_home;
  for (const Node* node : placed.nodes()) {
    all_at_home[node] = options.home;
    if (node->def.name[1] == '/' && node->def.op != "Placeholder") {
      by_branch[node->def.name[0]].insert(placed.placement().device_of.at(node));
    }
  }
  std::set<size_t> used;
  for (const auto& [branch, devices] : by_branch) {
    CHECK(devices.size() == 1);
    used.insert(*devices.begin());
  }
  CHECK(used.size() == 3);
  CHECK_FALSE(placed.tasks().contains("ps:0"));
  CHECK(placed.placement().had_choices);
  CHECK(placed.seconds() < 0.45 * simulate(placed.nodes(), all_at_home, options));
}

TEST_CASE("the placer keeps a chain of big tensors together", "[placement]") {
  Graph graph;
  const Output first = on_device(graph, "/job:worker/task:2", [&] {
    return noise(graph, {4096, 4096});
  });
  Output x = first;
  // The side branches would finish sooner on idle tasks, if the tensors were there.
  for (int i = 0; i < 10; ++i) x = tanh(x) * exp(x) + first;
  sum(x);
  CHECK(PlacedGraph{graph, devices_of({{"worker", 4}})}.tasks() == Tasks{"worker:2"});
}

TEST_CASE("cheap nodes do not hop, even from a busy device", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {1024, 1024});
  const Output small = graph.placeholder<float>("small", {8});
  heavy(x);
  const auto scope = graph.name_scope("cheap");
  for (int i = 0; i < 20; ++i) exp(small + i);
  CHECK(PlacedGraph{graph, devices_of({{"worker", 3}})}.tasks("cheap/") == Tasks{"worker:0"});
}

TEST_CASE("a tensor crosses between two tasks where it is smallest", "[placement]") {
  Graph graph;
  const Output big = on_device(graph, "/job:worker/task:1", [&] {
    return noise(graph, {2048, 2048});
  });
  const Output narrow = sum(exp(big), {1});
  const Output wide = tile(narrow, {2048});
  on_device(graph, "/job:worker/task:2", [&] { return sum(wide); });
  const PlacedGraph placed{graph, devices_of({{"worker", 3}})};
  CHECK(placed.task(narrow) == "worker:1");
  CHECK(placed.task(wide) == "worker:2");
}

TEST_CASE("a tensor is paid for once for each device that it goes to", "[placement]") {
  Graph graph;
  const Output big = on_device(graph, "/job:worker/task:1", [&] {
    return noise(graph, {2048, 2048});
  });
  const Output other = on_device(graph, "/job:worker/task:2", [&] {
    sum(big);
    return noise(graph, {2048});
  });
  const Output product = big * other;
  sum(product);
  const PlacedGraph placed{graph, devices_of({{"worker", 3}})};
  CHECK(placed.task(product) == "worker:2");
}

TEST_CASE("measured costs change a decision", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {16});
  const Output a = exp(x);
  const Output b = tanh(x);
  a + b;
  PlacerOptions options = devices_of({{"worker", 2}});
  CHECK(PlacedGraph{graph, options}.tasks() == Tasks{"worker:0"});

  CostModel costs;
  options.costs = &costs;
  costs.record(a.name(), {0.1, {64}});
  costs.record(b.name(), {0.1, {64}});
  const PlacedGraph slow{graph, options};
  CHECK(slow.task(a) != slow.task(b));
  CHECK(slow.seconds() == Approx(0.1).margin(0.001));

  for (const Output& bulky : {a, b}) costs.record(bulky.name(), {0.1, {uint64_t{1} << 30}});
  CHECK(PlacedGraph{graph, options}.tasks() == Tasks{"worker:0"});
}

TEST_CASE("free variables are balanced over the servers, and the work stays off them",
          "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {128, 512});
  const Variable pinned = on_device(graph, "/job:ps/task:0", [&] {
    return graph.variable("pinned", noise(graph, {512, 512}));
  });
  const Variable small = graph.variable("small", noise(graph, {512, 256}));
  const Variable large = graph.variable("large", noise(graph, {512, 600}));
  const Output hidden = matmul(matmul(x, pinned), concat({small, large}, 1));
  const Output penalty = l2_loss(large);
  const Output decayed = small * 0.5 + 1;
  assign(small, decayed);
  Adam{}.minimize(mean(hidden) + penalty);

  const PlacedGraph placed{graph, devices_of({{"evaluator", 1}, {"ps", 2}, {"worker", 1}})};
  CHECK(placed.task(large) == "ps:1");
  CHECK(placed.task(small) == "ps:0");
  CHECK(placed.task(large.initializer().input(1)) == "ps:1");
  CHECK(placed.tasks("adam/large/") == Tasks{"ps:1"});
  CHECK(placed.task(penalty) == "ps:1");
  CHECK(placed.task(decayed) == "ps:0");
  CHECK(placed.task(hidden) == "worker:0");
  CHECK(placed.tasks("gradients/MatMul") == Tasks{"worker:0"});
  CHECK_FALSE(placed.tasks().contains("evaluator:0"));
}

TEST_CASE("with no servers, a variable lives where it is used", "[placement]") {
  Graph graph;
  const Variable weights = graph.variable("weights", noise(graph, {64, 64}));
  const Variable unused = graph.variable("unused", noise(graph, {64, 64}));
  on_device(graph, "/job:worker/task:1", [&] { return heavy(weights); });
  const PlacedGraph placed{graph, devices_of({{"worker", 2}})};
  CHECK(placed.tasks("weights") == Tasks{"worker:1"});
  CHECK(placed.task(unused) == "worker:0");
}

TEST_CASE("a client keeps only feeds, inputs and what asks for it", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {4});
  const Operation input =
      graph.add("InputQueue", {},
                {{"component_types", std::vector{DType::float32}}, {"capacity", int64_t{1}}});
  const Output next = Queue{input.output()}.dequeue()[0];
  const Output total = on_device(graph, "/device:CPU:0", [&] { return x + next; });
  const Output here = on_device(graph, "/job:localhost", [&] { return exp(total); });
  PlacerOptions options = devices_of({{"localhost", 1}, {"ps", 1}, {"worker", 2}});
  options.home = 0;
  options.home_is_client = true;
  const PlacedGraph placed{graph, options};
  CHECK(placed.task(x) == "localhost:0");
  CHECK(placed.task(next) == "localhost:0");
  CHECK(placed.task(total) == "worker:0");
  CHECK(placed.task(here) == "localhost:0");
}

Output repeat(const Output& x, const std::string& name,
              const std::function<Output(const Output&)>& body) {
  return while_loop(
      {x.graph().constant(0), x}, [](const Outputs& now) { return now[0] < 10; },
      [&](const Outputs& now) {
        return Outputs{now[0] + 1, body(now[1])};
      },
      {.name = name})[1];
}

TEST_CASE("a loop is not split unasked, but independent loops are spread", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {512, 512});
  const auto two_branches = [](const Output& y) { return heavy(y) + heavy(-y); };
  const Output first = repeat(x, "first", two_branches);
  const Output second = repeat(x, "second", two_branches);
  repeat(x, "asked", [&](const Output& y) {
    return exp(on_device(graph, "/job:worker/task:3", [&] { return -y; }));
  });
  repeat(x, "split", [&](const Output& y) {
    const Output half = on_device(graph, "/job:worker/task:1", [&] { return heavy(y); });
    return on_device(graph, "/job:worker/task:2", [&] { return heavy(half); });
  });
  const PlacedGraph placed{graph, devices_of({{"worker", 4}})};
  std::map<std::string, Tasks> by_loop;
  for (const Node* node : placed.nodes()) {
    if (node->frame != nullptr) by_loop[node->frame->name].insert(placed.task(*node));
  }
  CHECK(by_loop["first/"].size() == 1);
  CHECK(by_loop["second/"].size() == 1);
  CHECK(placed.task(first) != placed.task(second));
  CHECK(by_loop["asked/"] == Tasks{"worker:3"});
  CHECK(by_loop["split/"] == Tasks{"worker:1", "worker:2"});
}

TEST_CASE("a random node that was placed before keeps its loop and its group", "[placement]") {
  Graph graph;
  Output drawn;
  const Output x = graph.placeholder<float>("x", {4});
  const Output last = repeat(x, "loop", [&](const Output& y) {
    drawn = noise(graph, {4});
    return y + drawn;
  });
  const Output first = noise(graph, {4});
  const auto beside = colocate_with(first);
  const Output second = noise(graph, {4});
  const std::unordered_map<std::string, size_t> settled{
      {drawn.name(), 2}, {first.name(), 0}, {second.name(), 1}};
  PlacerOptions options = devices_of({{"worker", 3}});
  options.settled = &settled;
  const PlacedGraph placed{graph, options};
  CHECK(placed.task(last) == "worker:2");
  CHECK(placed.task(first) == placed.task(second));
}

TEST_CASE("a hundred thousand nodes are placed on a thousand devices, the same each time",
          "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {512, 512});
  Outputs ends;
  for (int branch = 0; branch < 1000; ++branch) {
    Output y = x;
    for (int depth = 0; depth < 50; ++depth) y = relu(matmul(y, x));
    ends.push_back(y);
  }
  add_n(ends);
  const PlacerOptions options = devices_of({{"worker", 1000}});
  const PlacedGraph placed{graph, options};
  CHECK(placed.tasks().size() == 1000);
  CHECK((placed.placement().device_of == place(placed.nodes(), options).device_of));
}

}  // namespace
}  // namespace actorflow::test
