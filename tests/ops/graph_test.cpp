#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("shapes are inferred through unknown dimensions") {
  Graph graph;
  const Output images = graph.placeholder<float>("images", {any, 28, 28, 1});
  const Output pooled = max_pool(nn::conv2d(images, 8, 5));
  CHECK(pooled.shape() == Shape{any, 12, 12, 8});
  CHECK(nn::dropout(nn::dense(nn::flatten(pooled), 10), 0.5).shape() == Shape{any, 10});
  CHECK(nn::dense(graph.placeholder<float>("text", {any, any, 4}), 6).shape() ==
        Shape{any, any, 6});
  CHECK(reshape(graph.placeholder<float>("anything"), shape_of(images)).shape() == images.shape());
}

TEST_CASE("a node that cannot work is refused when it is added, by name") {
  Graph graph;
  const Output a = graph.placeholder<float>("a", {128, 512});
  const Output counts = graph.placeholder<int32_t>("counts", {3});
  const auto scope = graph.name_scope("layer");
  CHECK_THROWS_WITH(
      matmul(a, graph.placeholder<float>("b", {256, 10})),
      R"(MatMul "layer/MatMul": cannot multiply [128, 512] by [256, 10]: the inner sizes must agree)");
  CHECK_THROWS_WITH(a + counts, Contains("float32 and int32"));
  CHECK_THROWS_WITH(counts * 0.5, Contains("cannot hold the number 0.5"));
  CHECK_THROWS_WITH(reshape(a, {any, 7}), Contains("cannot reshape"));
  CHECK_THROWS_WITH(sum(a, {2}), Contains("no axis 2"));
  CHECK_THROWS_WITH(a + Graph{}.constant(1.0F), Contains("another graph"));
  CHECK_THROWS_WITH(relu(Output{}), Contains("empty"));
  CHECK_THROWS_WITH(graph.add("Relu", {a, a}), Contains("takes 1 inputs, not 2"));
  CHECK_THROWS_WITH(graph.add("Cast", {a}), Contains("\"DstT\" is missing"));
  CHECK_THROWS_WITH(zeros_like(graph.variable("v", a).handle()), Contains("handle"));
}

TEST_CASE("scopes give names, devices and control inputs") {
  Graph graph;
  const Output x = graph.constant(1.0F);
  {
    const auto names = graph.name_scope("outer");
    const auto job = graph.device_scope("/job:a/task:1");
    const auto task = graph.device_scope("/task:2/cpu:0");
    const auto control = graph.control_dependencies({x});
    const NodeDef def = (-x).operation().def();
    CHECK(def.name == "outer/Neg");
    CHECK(def.device == "/job:a/task:2/device:CPU:0");
    CHECK(def.control_inputs == std::vector{x.name()});
    CHECK((-x).name() == "outer/Neg_1");
  }
  CHECK((-x).operation().def() == NodeDef{"Neg", "Neg", {{"Const"}}});
}

TEST_CASE("a saved graph loads and trains, whatever the order of its nodes") {
  const Scratch scratch;
  Graph graph;
  Sgd{.learning_rate = 0.25}.minimize(square(graph.variable("w", Tensor::scalar(4.0))));
  graph.save(scratch / "graph");
  GraphDef def = Graph::load(scratch / "graph").to_def();
  CHECK(def == graph.to_def());

  std::ranges::reverse(def.nodes);
  const Graph loaded{def};
  Session session{loaded};
  session.run({}, {}, {loaded.operation("sgd/train")});
  CHECK(session.run({}, {loaded.trainable_variables().at(0)})[0] == Tensor::scalar(2.0));
  put_file(scratch / "graph", "nonsense");
  CHECK_THROWS_WITH(Graph::load(scratch / "graph"), Contains(scratch / "graph"));
}

TEST_CASE("a bad extension is refused whole") {
  Graph graph;
  graph.placeholder<float>("x");
  const NodeDef good{"good", "Neg", {{"x"}}};
  const auto extend = [&](const NodeDef& a, const NodeDef& b = {"fine", "NoOp"}) {
    graph.extend({{good, a, b}});
  };
  CHECK_THROWS_WITH(extend({"a", "Neg", {{"b"}}}, {"b", "Neg", {{"a"}}}),
                    Contains("cycle: a -> b -> a"));
  CHECK_THROWS_WITH(extend({"a", "NoOp", {}, {"a"}}), Contains("cycle: a -> a"));
  CHECK_THROWS_WITH(extend({"a", "Neg", {{"y"}}}), Contains("\"y\" does not exist"));
  CHECK_THROWS_WITH(extend({"a", "Neg", {{"x", 1}}}), Contains("no output 1"));
  CHECK_THROWS_WITH(extend({"a", "Foo"}, {"b", "Bar"}), Contains("Foo") && Contains("Bar"));
  CHECK_THROWS_WITH(extend(good), Contains("another node has this name"));
  CHECK(graph.node_count() == 1);
}

TEST_CASE("a very deep graph loads, differentiates and runs") {
  constexpr int depth = 30'000;
  GraphDef def;
  for (int i = depth; i > 0; --i)
    def.nodes.push_back({std::to_string(i), "Neg", {{std::to_string(i - 1)}}});
  def.nodes.push_back({"0", "Const", {}, {}, "", {{"value", Tensor::scalar(3.0)}}});
  const Graph graph{def};
  const Output end = graph.output(std::to_string(depth));
  CHECK(evaluate(end + gradients(end, {graph.output("0")})[0]) == Tensor::scalar(4.0));
}

TEST_CASE("gradients stop where they should, and can be differentiated again") {
  Graph graph;
  const Output x = graph.constant(3.0F);
  const auto found =
      gradients(cast(x * x * x + stop_gradient(x), DType::float64), {x, graph.constant(1.0F)});
  CHECK_FALSE(found[1]);
  CHECK(evaluate(found[0]) == Tensor::scalar(27.0F));
  CHECK(evaluate(gradients(found[0], {x})[0]) == Tensor::scalar(18.0F));
  CHECK_THROWS_WITH(gradients(graph.constant(1), {x}), Contains("int32"));
}

}  // namespace
}  // namespace actorflow::test
