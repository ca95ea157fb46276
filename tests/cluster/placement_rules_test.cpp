// What the placer must keep to, and what it says when it cannot.
#include <actorflow/import.hpp>

#include "ops/placement/attributes.hpp"
#include "tests/cluster/placed_graph.hpp"
#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

using Tasks = std::set<std::string>;

const PlacerOptions cluster = devices_of({{"ps", 2}, {"worker", 3}}, 2);

Output value_on(Graph& graph, std::string_view device) {
  return on_device(graph, device, [&] { return exp(graph.placeholder<float>("x", {4})); });
}

Variable variable_on(Graph& graph, std::string_view device) {
  return on_device(graph, device,
                   [&] { return graph.variable("v", random_tensor({4}).cast(DType::float32)); });
}

/// With the group alone, and not the device that `colocate_with` would copy.
Output in_group(const std::string& name, const Output& x, std::string_view device = "") {
  Graph graph = x.graph();
  const auto scope = graph.device_scope(device);
  return graph.add("Neg", {x}, {{attr::colocation, std::vector{"loc:@" + name}}}).output();
}

std::string device_for(std::string_view asked, const PlacerOptions& options) {
  Graph graph;
  const Output x = value_on(graph, asked);
  return PlacedGraph{graph, options}.device(GraphAccess::node(x)).to_string();
}

TEST_CASE("a partial name is completed, and a replica becomes its task", "[placement]") {
  CHECK(device_for("/job:ps/task:1/cpu:1", cluster) == "/job:ps/replica:0/task:1/device:CPU:1");
  CHECK(device_for("/device:CPU:1", cluster) == "/job:worker/replica:0/task:0/device:CPU:1");
  CHECK(device_for("/task:2", cluster) == "/job:worker/replica:0/task:2/device:CPU:0");
  CHECK(device_for("/replica:4", cluster) == "/job:worker/replica:0/task:1/device:CPU:0");
  CHECK(device_for("/job:ps/replica:3", cluster) == "/job:ps/replica:0/task:1/device:CPU:0");
  CHECK(device_for("/replica:4/task:2", cluster) == "/job:worker/replica:0/task:2/device:CPU:0");
}

TEST_CASE("soft placement drops a missing device, but never a missing task", "[placement]") {
  PlacerOptions options = cluster;
  const auto lists_devices = Contains("/job:ps/replica:0/task:1/device:CPU:1");
  CHECK_THROWS_WITH(device_for("/gpu:0", options), Contains("soft placement") && lists_devices);
  CHECK_THROWS_WITH(device_for("/job:localhost", options), Contains("no such job"));

  options.soft = true;
  CHECK(device_for("/job:ps/task:1/gpu:3", options) == "/job:ps/replica:0/task:1/device:CPU:0");
  CHECK(device_for("/job:localhost/replica:0/task:0/cpu:1", options) ==
        "/job:worker/replica:0/task:0/device:CPU:1");
  options.lenient = GENERATE(false, true);
  CHECK_THROWS_WITH(device_for("/job:ps/task:2", options),
                    Contains("no such task") && lists_devices);
  CHECK_THROWS_WITH(device_for("/job:chief", options), Contains("no such job") && lists_devices);
  CHECK_THROWS_WITH(device_for("/job:ps", devices_of({{"worker", 1000}})),
                    Contains("task:0/device:CPU:0 to /job:worker/replica:0/task:999/"));
}

TEST_CASE("a node goes only where it has a kernel", "[placement]") {
  PlacerOptions options = devices_of({{"worker", 1}});
  options.devices.push_back({"worker", 0, 0, "GPU", 0});
  options.has_kernel = [](const std::string& op, size_t device) {
    return op == (device == 1 ? "Exp" : "Neg");
  };
  CHECK_THAT(device_for("", options), Contains("GPU"));
  CHECK_THROWS_WITH(device_for("/cpu:0", options), Contains("has no kernel") && Contains("GPU:0"));
  options.soft = true;
  CHECK_THAT(device_for("/cpu:0", options), Contains("GPU"));

  Graph graph;
  const Output x = value_on(graph, "");
  in_group(x.name(), x);
  CHECK_THROWS_WITH(PlacedGraph(graph, options), Contains("any device with its kernel"));
  options.lenient = true;
  CHECK_NOTHROW(PlacedGraph(graph, options));
}

TEST_CASE("a colocation group merges the constraints of its members", "[placement]") {
  Graph graph;
  const Output x = value_on(graph, "/job:ps");
  const Output y = in_group(x.name(), x, "/task:1");
  in_group(y.name(), x, "/cpu:1");
  CHECK(PlacedGraph{graph, cluster}.device(GraphAccess::node(x)) == TaskName{"ps", 1}.device(1));

  in_group(y.name(), x, "/cpu:0");
  PlacerOptions options = cluster;
  CHECK_THROWS_WITH(PlacedGraph(graph, options),
                    Contains("is colocated with") && Contains("The devices are"));
  options.soft = true;
  CHECK(PlacedGraph{graph, options}.task(x) == "ps:1");
  in_group(x.name(), x, "/job:worker");
  CHECK_THROWS_WITH(PlacedGraph(graph, options), Contains("no device suits both"));
}

TEST_CASE("a group outlives the node that it is named after", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {4});
  const Output free = in_group("pruned", x);
  in_group("pruned", x, "/job:worker/task:2");
  const Output beside_state = in_group("state", x, "/job:worker");
  const std::unordered_map<std::string, size_t> settled{{"state", 2}};
  PlacerOptions options = cluster;
  options.settled = &settled;
  const PlacedGraph placed{graph, options};
  CHECK(placed.task(free) == "worker:2");
  CHECK(placed.task(beside_state) == "ps:1");
}

TEST_CASE("what uses a variable or a queue is with it, whatever it asks for", "[placement]") {
  Graph graph;
  const Variable v = variable_on(graph, "/job:ps/task:1");
  const Variable w = variable_on(graph, "/job:ps/task:0");
  const Queue queue = on_device(graph, "/job:worker/task:2", [&] {
    return Queue::fifo(graph, "queue", {{DType::float32, {4}}}, 2);
  });
  const auto scope = graph.device_scope("/job:worker/task:1");
  const Output read = v.read();
  const Output routed = identity(v.handle());
  const Operation both = graph.add("IdentityN", {v.handle(), w.handle(), read});
  const Operation change = graph.add("AssignAddVariableOp", {both.output(1), read});
  const Operation enqueue = queue.enqueue({read});
  const Output beside_read = in_group(read.name(), read);

  PlacerOptions options = cluster;
  const PlacedGraph placed{graph, options};
  CHECK(placed.task(read) == "ps:1");
  CHECK(placed.task(routed) == "ps:1");
  CHECK(placed.task(both) == "worker:1");
  CHECK(placed.task(change) == "ps:0");
  CHECK(placed.task(enqueue) == "worker:2");
  CHECK(placed.task(beside_read) == "ps:1");

  const std::unordered_map<std::string, size_t> settled{{v.name(), options.home}};
  options.settled = &settled;
  CHECK(PlacedGraph{graph, options}.task(read) == "worker:0");

  graph.add("ResourceApplyAdagrad", {v.handle(), w.handle(), graph.constant(0.1F), read});
  CHECK_THROWS_WITH(PlacedGraph(graph, cluster), Contains("needs them together"));
  options = cluster;
  options.lenient = true;
  CHECK(PlacedGraph{graph, options}.task(w) == "ps:0");
}

TEST_CASE("a slot is with its variable, also in a step without that", "[placement]") {
  Graph graph;
  const Variable v = variable_on(graph, "");
  const Variable slot =
      graph.variable("slot", random_tensor({4}).cast(DType::float32), {.slot_of = v});
  const std::unordered_map<std::string, size_t> settled{{v.name(), 3}};
  PlacerOptions options = cluster;
  options.settled = &settled;
  CHECK(PlacedGraph{ancestry({edge_of(slot).node}), options}.tasks() == Tasks{"ps:1"});
}

TEST_CASE("a list stays on one device, whatever its users ask for", "[placement]") {
  Graph graph;
  const Variable a = variable_on(graph, "/job:ps/task:0");
  const Variable b = variable_on(graph, "/job:ps/task:1");
  const Output rows = graph.placeholder<float>("rows", {5, 4});
  const Scan result = scan({zeros_like(a)}, {rows}, [&](const Outputs& state, const Outputs& row) {
    const Output first =
        on_device(graph, "/job:worker/task:1", [&] { return tanh(row[0] * a.read() + state[0]); });
    const Output second = on_device(graph, "/job:worker/task:2", [&] { return first * b.read(); });
    return Scan{{second}, {first}};
  });
  on_device(graph, "/job:worker/task:0", [&] { return gradients(sum(result.outputs[0]), {a, b}); });

  const PlacedGraph placed{graph, cluster};
  int variants = 0;
  for (const Node* node : placed.nodes()) {
    std::vector<Edge> inputs = node->inputs;
    if (node->back_edge != nullptr) inputs.push_back({node->back_edge});
    for (const Edge input : inputs) {
      if (input.info().dtype != DType::variant) continue;
      ++variants;
      CHECK(placed.device(*input.node) == placed.device(*node));
    }
  }
  CHECK(variants > 10);
  CHECK(placed.tasks().size() == 5);
}

TEST_CASE("a loop with no LoopCond stays on one device", "[placement]") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {});
  const Output inside = graph.add("Enter", {x}, {{"frame_name", std::string{"once"}}}).output();
  const Output a = on_device(graph, "/job:worker/task:1", [&] { return exp(inside); });
  const Output b = on_device(graph, "/job:worker/task:2", [&] { return exp(a); });
  const Operation exit = graph.add("Exit", {b});
  const PlacedGraph placed{graph, cluster};
  CHECK(placed.task(a) == placed.task(b));
  CHECK(placed.task(a) == placed.task(exit));
}

TEST_CASE("each call of a function has its own devices and groups", "[placement]") {
  Graph graph;
  const Function f = Function::define(graph, "f", {{DType::float32, {4}}}, [](const Outputs& x) {
    Graph body = x[0].graph();
    const Output y = on_device(body, "/cpu:1", [&] { return exp(x[0]); });
    return Outputs{in_group(y.name(), y)};
  });
  const Output x = graph.placeholder<float>("x", {4});
  on_device(graph, "/job:worker/task:1", [&] { return f({x}); });
  on_device(graph, "/job:worker/task:2", [&] { return f({x}); });
  const PlacedGraph placed{graph, cluster};
  CHECK(placed.device(GraphAccess::node(graph.operation("f/(call)/Neg"))) ==
        TaskName{"worker", 1}.device(1));
  CHECK(placed.tasks("f_1") == Tasks{"worker:2"});
}

TEST_CASE("TensorFlow's devices and groups survive import, if they are to be kept", "[placement]") {
  using namespace proto;
  const std::string on_server = bytes(4, "/job:ps/task:1");
  const std::string with_w = proto::attr("_class", bytes(1, bytes(2, "loc:@w")));
  const Scratch scratch;
  put_file(scratch / "graph.pb",
           node("w", "VariableV2", {},
                on_server + dtype_attr("dtype") + proto::attr("shape", bytes(7, shape({})))) +
               node("slot", "VariableV2", {},
                    with_w + dtype_attr("dtype") + proto::attr("shape", bytes(7, shape({})))) +
               node("x", "Placeholder", {}, dtype_attr("dtype")) +
               node("scaled", "Neg", {"x"}, with_w + dtype_attr("T")) +
               node("change", "AssignAdd", {"slot", "scaled"}, bytes(4, "/job:worker")) +
               node("after", "Neg", {"w", "^change"}, bytes(4, "/task:2") + dtype_attr("T")));

  const Graph graph = load_graph(scratch / "graph.pb", {.keep_devices = true}).graph;
  const PlacedGraph placed{graph, cluster};
  for (const char* name : {"w", "slot", "scaled", "change", "after/input"}) {
    CHECK(placed.tasks(name) == Tasks{"ps:1"});
  }
  CHECK(placed.task(graph.operation("after")) == "worker:2");
  const Graph plain = load_graph(scratch / "graph.pb").graph;
  CHECK_FALSE(plain.operation("scaled").def().attrs.contains(actorflow::attr::colocation));
}

}  // namespace
}  // namespace actorflow::test
