#include "tests/cluster/placed_graph.hpp"

namespace actorflow::test {
namespace {

using Devices = std::vector<std::string>;
using Tasks = std::set<std::string>;

const std::string& device_of(const Operation& operation) { return operation.def().device; }

std::string new_variable(Graph& graph, const Shape& shape = {}) {
  return device_of(graph.variable("v", DType::float32, shape).handle());
}

/// The devices of variables, plain nodes and a queue, some under scopes of their own.
Devices tour(const DeviceSetterOptions& options, std::string_view outer = "") {
  Graph graph;
  const auto around = graph.device_scope(outer);
  const auto setter = replica_device_setter(graph, options);
  const auto variable = [&] { return new_variable(graph); };
  const auto plain = [&] { return device_of(graph.add("NoOp")); };
  return {variable(),
          plain(),
          on_device(graph, "/task:0", variable),
          variable(),
          on_device(graph, "/job:worker", variable),
          on_device(graph, "/cpu:1", variable),
          on_device(graph, "/job:ps/task:1", plain),
          on_device(graph, "/gpu:0", plain),
          device_of(Queue::fifo(graph, "queue", {{DType::float32, {}}}, 1).handle())};
}

// The devices are those that TensorFlow 2.19 gives, but that it adds "CPU" to a queue's.
TEST_CASE("replica_device_setter does as TensorFlow's does", "[device_scopes]") {
  CHECK(tour({.ps_tasks = 3}) == Devices{"/job:ps/task:0", "/job:worker", "/job:ps/task:0",
                                         "/job:ps/task:2", "/job:worker",
                                         "/job:ps/task:0/device:CPU:1", "/job:ps/task:1",
                                         "/job:worker/device:GPU:0", "/job:worker"});
  CHECK(tour({}) == Devices{"", "", "/task:0", "", "/job:worker", "/device:CPU:1", "/job:ps/task:1",
                            "/device:GPU:0", ""});
  CHECK(tour({.ps_tasks = 3, .merge_devices = false}) ==
        Devices{"/job:ps/task:0", "/job:worker", "/task:0", "/job:ps/task:1", "/job:worker",
                "/device:CPU:1", "/job:ps/task:1", "/device:GPU:0", "/job:worker"});
  CHECK(tour({.ps_tasks = 2,
              .ps_device = "/job:store/cpu:0",
              .worker_device = "/job:worker/task:1"}) ==
        Devices{"/job:store/task:0/device:CPU:0", "/job:worker/task:1",
                "/job:store/task:0/device:CPU:0", "/job:store/task:0/device:CPU:0",
                "/job:worker/device:CPU:0", "/job:store/task:1/device:CPU:1", "/job:ps/task:1",
                "/job:worker/task:1/device:GPU:0", "/job:worker/task:1"});
  CHECK(tour({.ps_tasks = 2, .ps_device = "/cpu:0", .worker_device = ""}) ==
        Devices{"/device:CPU:0", "", "/task:0/device:CPU:0", "/device:CPU:0",
                "/job:worker/device:CPU:0", "/device:CPU:1", "/job:ps/task:1", "/device:GPU:0",
                ""});
  CHECK(tour({.ps_tasks = 2, .ps_ops = Devices{"FIFOQueueV2"}}) ==
        Devices{"/job:worker", "/job:worker", "/job:worker/task:0", "/job:worker", "/job:worker",
                "/job:worker/device:CPU:1", "/job:ps/task:1", "/job:worker/device:GPU:0",
                "/job:ps/task:0"});
  CHECK(tour({.ps_tasks = 2}, "/job:chief/task:5/cpu:2") ==
        Devices{"/job:ps/task:0/device:CPU:2", "/job:worker/task:5/device:CPU:2",
                "/job:ps/task:0/device:CPU:2", "/job:ps/task:0/device:CPU:2",
                "/job:worker/task:5/device:CPU:2", "/job:ps/task:1/device:CPU:1",
                "/job:ps/task:1/device:CPU:2", "/job:worker/task:5/device:GPU:0",
                "/job:worker/task:5/device:CPU:2"});
  CHECK(tour({.ps_tasks = 9, .cluster = ClusterSpec::parse("ps=a:1,a:2,a:3;worker=b:1")}) ==
        tour({.ps_tasks = 3}));
}

TEST_CASE("balance_bytes gives each variable to the emptiest server", "[device_scopes]") {
  Graph graph;
  const DeviceSetterOptions options{.ps_tasks = 2, .ps_strategy = balance_bytes()};
  Devices devices;
  for (const int64_t size : {100, 30, 30, 50, 1}) {
    const auto setter = replica_device_setter(graph, options);
    devices.push_back(new_variable(graph, {size}));
  }
  CHECK(devices == Devices{"/job:ps/task:0", "/job:ps/task:1", "/job:ps/task:1", "/job:ps/task:1",
                           "/job:ps/task:0"});
  const auto setter = replica_device_setter(
      graph, {.ps_tasks = 2, .ps_strategy = [](const NodeDef&, int count) { return count; }});
  CHECK_THROWS_WITH(new_variable(graph), Contains("chose task 2 of 2"));
}

TEST_CASE("device functions apply from the inside out, to loops too", "[device_scopes]") {
  Graph graph;
  const auto outer = device_scope(graph, [](const NodeDef& def) {
    DeviceName device = DeviceName::parse(def.device);
    device.task = device.index;
    return device;
  });
  const auto between = graph.device_scope("/job:worker/cpu:1");
  const auto inner = device_scope(graph, [](const NodeDef& def) {
    return DeviceName::parse(def.op == "Merge" ? "/cpu:2" : "");
  });
  while_loop(
      {graph.constant(0)}, [](const Outputs& now) { return now[0] < 3; },
      [](const Outputs& now) { return Outputs{now[0] + 1}; });
  for (const NodeDef& def : graph.to_def().nodes) {
    CHECK(def.device == (def.op == "Merge" ? "/job:worker/task:2/device:CPU:2"
                                           : "/job:worker/task:1/device:CPU:1"));
  }
}

TEST_CASE("colocate_with overrides device scopes, and takes no turn", "[device_scopes]") {
  Graph graph;
  const Variable free = graph.variable("free", DType::float32, {4});
  const auto setter = replica_device_setter(graph, {.ps_tasks = 3});
  new_variable(graph);
  const Variable second = graph.variable("second", DType::float32, {4});
  {
    const auto beside = colocate_with(second.read());
    CHECK(new_variable(graph) == "/job:ps/task:1");
    CHECK(on_device(graph, "/job:worker", [&] { return device_of(-free); }) == "/job:ps/task:1");
  }
  CHECK(new_variable(graph) == "/job:ps/task:2");
  const auto beside = colocate_with(free);
  on_device(graph, "/job:worker/task:1", [&] { return -second; });
  CHECK(PlacedGraph{graph, devices_of({{"ps", 3}, {"worker", 2}})}.task(free) == "worker:1");
}

TEST_CASE("a task that the cluster lacks fails as the node is added", "[device_scopes]") {
  const ClusterSpec spec = ClusterSpec::parse("ps=a:1;worker=b:1,b:2");
  Graph graph;
  const auto scope = GENERATE(false, true) ? cluster_scope(graph, spec)
                                           : replica_device_setter(graph, {.cluster = spec});
  const auto add_on = [&](const char* device) {
    on_device(graph, device, [&] { return graph.add("NoOp", {}, {}, "node"); });
  };
  for (const char* device : {"/job:ps/task:1", "/job:chief", "/task:2"}) {
    CHECK_THROWS_WITH(add_on(device), Contains("NoOp \"node") && Contains("worker:0 to worker:1"));
  }
  CHECK(graph.node_count() == 0);
  for (const char* device : {"", "/task:1", "/job:worker/replica:7", "/job:localhost"}) {
    CHECK_NOTHROW(add_on(device));
  }
}

TEST_CASE("gradients are computed where their forward nodes are", "[device_scopes]") {
  Graph graph;
  const auto setter =
      replica_device_setter(graph, {.ps_tasks = 1, .worker_device = "/job:worker/task:0"});
  const Output x = graph.placeholder<float>("x", {2, 5, 4});
  const Output first = on_device(graph, "/task:1", [&] { return nn::dense(x, 4); });
  const Output second = on_device(graph, "/task:2", [&] { return nn::Lstm{.units = 4}(first); });
  const Output loss = on_device(graph, "/task:3", [&] { return mean(second * second); });
  compute_gradients(loss);

  std::map<std::string, std::set<std::string>> by_scope;
  for (const NodeDef& def : graph.to_def().nodes) {
    for (const char* scope : {"gradients/dense/", "gradients/loop/", "gradients/Mul/"}) {
      if (def.name.starts_with(scope)) by_scope[scope].insert(def.device);
    }
    if (def.name.starts_with("gradients/")) CHECK(def.device != "/job:worker/task:0");
  }
  CHECK(by_scope["gradients/dense/"] == Tasks{"/job:worker/task:1"});
  CHECK(by_scope["gradients/loop/"] == Tasks{"/job:worker/task:2"});
  CHECK(by_scope["gradients/Mul/"] == Tasks{"/job:worker/task:3"});
}

TEST_CASE("an optimizer works on the servers, and takes no turn", "[device_scopes]") {
  Graph graph;
  const auto setter = replica_device_setter(graph, {.ps_tasks = 3});
  nn::Dense dense{.units = 4};
  nn::Embedding embedding{.vocabulary = 100, .units = 4};
  Adam{}.minimize(mean(dense(embedding(graph.placeholder<int64_t>("ids", {8})))));
  CHECK(new_variable(graph) == "/job:ps/task:0");

  const PlacedGraph placed{graph, devices_of({{"ps", 3}, {"worker", 1}})};
  CHECK(placed.tasks("adam/embedding/table/") == Tasks{"ps:0"});
  CHECK(placed.tasks("adam/dense/kernel/") == Tasks{"ps:1"});
  CHECK(placed.tasks("adam/dense/bias/") == Tasks{"ps:2"});
  CHECK(placed.tasks("adam/ResourceApply") == Tasks{"ps:1", "ps:2"});
  CHECK(placed.tasks("adam/Pow") == Tasks{"ps:0"});
  CHECK(placed.tasks("adam/Unique") == Tasks{"worker:0"});
}

TEST_CASE("a table's initial value is made where the table lives", "[device_scopes]") {
  Graph graph;
  const auto setter = replica_device_setter(graph, {.ps_tasks = 2});
  Program program{graph};
  for (const nn::Initializer& make : {nn::zeros(), nn::zeros(), nn::he_normal(), nn::he_normal()}) {
    program.targets.push_back(
        graph.variable("table", make(graph, DType::float32, {100'000, 64})).initializer());
  }
  const Program step = optimize(program, Runtime{}.evaluator());
  const PlacedGraph placed{step.graph, devices_of({{"ps", 2}, {"worker", 1}})};
  int tables = 0;
  for (const Node* node : placed.nodes()) {
    for (const Edge input : node->inputs) {
      if (input.info().shape.rank() != 2) continue;
      ++tables;
      CHECK(placed.task(*input.node) == placed.task(*node));
    }
  }
  CHECK(tables == 6);
}

}  // namespace
}  // namespace actorflow::test
