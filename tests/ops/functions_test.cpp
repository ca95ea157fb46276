// Functions, and graphs from elsewhere.
#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

using In = const Outputs&;
const TensorType number{DType::float64, {}};

NodeDef call_of(const std::string& name, const std::string& function, const std::string& input) {
  return {name, "PartitionedCall", {{input}}, {}, "", {{"f", function}}};
}

NodeDef placeholder_def(const std::string& name) {
  return {name, "Placeholder", {}, {}, "", {{"dtype", DType::float64}}};
}

TEST_CASE("a function can call another, be differentiated, and be saved with its graph") {
  Graph graph;
  const Function cube =
      Function::define(graph, "cube", {number}, [](In a) { return Outputs{a[0] * square(a[0])}; });
  const Function twice =
      Function::define(graph, "twice", {number}, [&](In a) { return cube(cube(a)); });
  const Output x = graph.placeholder<double>("x", {});
  const Output slope = gradients(twice({x})[0], {x})[0];
  CHECK(evaluate(slope, {{x, Tensor::scalar(2.0)}}).item<double>() == 9 * 256);

  const Scratch scratch;
  graph.save(scratch / "graph");
  Graph loaded = Graph::load(scratch / "graph");
  CHECK(loaded.to_def() == graph.to_def());
  CHECK(evaluate(Function{loaded, "twice"}({loaded.constant(2.0)})[0]).item<double>() == 512);

  CHECK_THROWS_WITH(cube({graph.constant(1)}), Contains("must be float64"));
  CHECK_THROWS_WITH(cube({x, x}), Contains("has 1 arguments"));
  CHECK_THROWS_WITH(Function(graph, "none"), Contains("no function"));
  CHECK_THROWS_WITH(Function::define(graph, "cube", {number}, [](In a) { return a; }),
                    Contains("has this name"));
  CHECK_THROWS_WITH(
      Function::define(graph, "leaky", {number}, [&](In a) { return Outputs{a[0] + x}; }),
      Contains("another graph"));
  CHECK_THROWS_WITH(Function::define(graph, "dense", {{DType::float32, {1, 1}}},
                                     [](In a) { return Outputs{nn::dense(a[0], 1)}; }),
                    Contains("make that outside"));
}

TEST_CASE("a function's own gradient takes the place of its body's") {
  Graph graph;
  const Function rounded = Function::define(
      graph, "rounded", {number}, [](In a) { return Outputs{floor(a[0])}; },
      [](In a) { return Outputs{3 * a[1]}; });
  const Output x = graph.constant(2.5);
  CHECK(evaluate(gradients(square(rounded({x})[0]), {x})[0]).item<double>() == 3 * 2 * 2);
}

TEST_CASE("If, Case and While run functions") {
  Graph graph;
  const auto define = [&](const char* name, const Function::Body& body) {
    return Function::define(graph, name, {number, number}, body).name();
  };
  const std::string sum = define("sum", [](In a) { return Outputs{a[0] + a[1], a[1]}; });
  const std::string product = define("product", [](In a) { return Outputs{a[0] * a[1], a[1]}; });
  const std::string small = define("small", [](In a) { return Outputs{a[0] < 100}; });
  const Output choice = graph.placeholder<int32_t>("choice", {});
  const Output x = graph.constant(2.0);
  const Output y = graph.constant(3.0);
  const Output by_if =
      graph.add("If", {choice, x, y}, {{"then_branch", sum}, {"else_branch", product}}).output();
  const Output by_case =
      graph.add("Case", {choice, x, y}, {{"branches", std::vector{sum, product, sum}}}).output();
  const Output by_while = graph.add("While", {x, y}, {{"cond", small}, {"body", product}}).output();
  const Output all = stack({by_if, by_case, by_while});
  const Output slope = gradients(all, {y})[0];

  Session session{graph};
  const auto [zero, slope_at_zero] = session.run({{choice, Tensor::scalar(0)}}, {all, slope});
  CHECK(zero == Tensor::of<double>({6, 5, 162}));
  CHECK(slope_at_zero.item<double>() == 2 + 1 + 2 * 4 * 27);
  CHECK(session.run({{choice, Tensor::scalar(1)}}, {all})[0] == Tensor::of<double>({5, 6, 162}));
  CHECK(session.run({{choice, Tensor::scalar(9)}}, {all})[0] == Tensor::of<double>({5, 5, 162}));
}

TEST_CASE("calls that recurse or multiply without end are refused") {
  GraphDef def{{placeholder_def("x"), call_of("y", "f0", "x")}};
  const int count = GENERATE(1, 40);
  for (int i = 0; i < count; ++i) {
    const std::string next = "f" + std::to_string(count == 1 ? 0 : i + 1);
    def.functions.push_back(
        {"f" + std::to_string(i),
         {placeholder_def("a"), call_of("b", next, "a"), call_of("c", next, "b")},
         {"a"},
         {{"c"}}});
  }
  def.functions.push_back({"f40", {placeholder_def("a")}, {"a"}, {{"a"}}});
  const auto cause = Contains(count == 1 ? "recursive" : "calls add over");
  CHECK_THROWS_WITH(Graph{def}, cause);
  Graph graph;
  graph.import(def);
  CHECK_THROWS_WITH(evaluate(graph.output("y"), {{graph.output("x"), Tensor::scalar(1.0)}}), cause);
}

TEST_CASE("an imported graph fails only the steps that need what it cannot run") {
  const Attrs doubles{{"T", DType::float64}};
  Graph graph;
  graph.import({{placeholder_def("x"),
                 {"fine", "Neg", {{"x"}}},
                 {"odd", "Oddity", {{"x"}}},
                 {"odder", "Oddity", {{"odd", 2}}, {}, "", doubles},
                 {"strange", "Strangeness", {{"odder"}}},
                 {"later", "Neg", {{"strange"}}, {}, "", doubles},
                 {"wrong", "LogicalNot", {{"x"}}},
                 {"mistyped", "Neg", {{"x"}}, {}, "", {{"T", DType::int32}}}}});
  Session session{graph};
  const auto run = [&](const char* fetch, const char* feed = "x") {
    return session.run({{graph.output(feed), Tensor::scalar(1.0)}}, {graph.output(fetch)})[0];
  };
  CHECK(run("fine").item<double>() == -1);
  CHECK(run("later", "strange").item<double>() == -1);
  CHECK_THROWS_WITH(run("later"),
                    Contains("Oddity: \"odd\", \"odder\"") && Contains("Strangeness: \"strange\""));
  CHECK_THROWS_WITH(run("wrong"), Contains("LogicalNot \"wrong\"") && Contains("takes bool"));
  CHECK_THROWS_WITH(run("mistyped"), Contains("\"mistyped\"") && Contains("attribute T"));
}

TEST_CASE("an imported Merge that cannot work fails its step, and is not just dead") {
  Graph graph;
  graph.import({{placeholder_def("x"),
                 {"yes", "Const", {}, {}, "", {{"value", Tensor::scalar(true)}}},
                 {"fork", "Switch", {{"x"}, {"yes"}}},
                 {"join", "Merge", {{"fork"}, {"yes"}}}}});
  CHECK_THROWS_WITH(
      Session{graph}.run({{graph.output("x"), Tensor::scalar(1.0)}}, {}, {graph.operation("join")}),
      Contains("\"join\"") && Contains("one branch gives float64"));
}

TEST_CASE("a chain of waits that is too long to plan is refused") {
  Graph graph;
  const Queue queue = Queue::fifo(graph, "queue", {number}, any);
  Output last = queue.size();
  for (int i = 0; i < 10'000; ++i) {
    const auto in_order = graph.control_dependencies({last});
    last = queue.size();
  }
  CHECK_THROWS_WITH(evaluate(last), Contains("put them in a loop"));
}

TEST_CASE("a loop that waits for its own result is refused") {
  const Attrs frame{{"frame_name", std::string{"loop"}}};
  Graph graph;
  graph.import({{placeholder_def("x"),
                 {"in", "Enter", {{"x"}}, {}, "", frame},
                 {"out", "Exit", {{"in"}}},
                 {"in_again", "Enter", {{"out"}}, {}, "", frame},
                 {"out_again", "Exit", {{"in_again"}}}}});
  const Feeds feeds{{graph.output("x"), Tensor::scalar(1.0)}};
  CHECK(evaluate(graph.output("out"), feeds).item<double>() == 1);
  CHECK_THROWS_WITH(evaluate(graph.output("out_again"), feeds), Contains("cycle"));
}

}  // namespace
}  // namespace actorflow::test
