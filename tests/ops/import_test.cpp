#include "tests/support/tensorflow_files.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using Format = LoadedGraph::Format;

LoadedGraph load_bytes(const std::string& bytes, const LoadOptions& options = {}) {
  const Scratch scratch;
  put_file(scratch / "graph.pb", bytes);
  return load_graph(scratch / "graph.pb", options);
}

const Tensor ones = Tensor::of<float>({1, 1, 1}, {1, 3});

TEST_CASE("import: constants of every dtype, listed or repeated") {
  const LoadedGraph loaded = load_graph(tensorflow_data / "constants.pb");
  CHECK(loaded.format == Format::graph_def);
  for (const int number : {1, 2, 3, 4, 5, 6, 8, 9, 14, 17, 18, 19, 22, 23}) {
    const DType dtype = dtype_from_number(number);
    const std::string name{to_string(dtype)};
    CHECK(evaluate(loaded.output(name + "/listed")) == Tensor::of<int32_t>({1, 2, 3}).cast(dtype));
    CHECK(evaluate(loaded.output(name + "/repeated")) ==
          Tensor::of<int32_t>({7, 7, 7, 7}, {2, 2}).cast(dtype));
  }
  CHECK(evaluate(loaded.output("flags")) == Tensor::of<bool>({true, false, false}));
  CHECK(evaluate(loaded.output("texts")) == Tensor::of<std::string>({"a\0b"s, "\xff", "\xff"}));
  CHECK(evaluate(sum(loaded.output("large"))).item<int32_t>() == 1 << 20);
  CHECK(error_of([&] { evaluate(loaded.output("vast")); }).code() == ErrorCode::resource_exhausted);
  CHECK_THROWS_WITH(evaluate(loaded.output("quantized")),
                    Contains("\"quantized\"") && Contains("dtype"));
}

TEST_CASE("import: a malformed node fails only the steps that need it") {
  using namespace proto;
  const std::string two_values = number(7, 1) + number(7, 2);
  const LoadedGraph loaded = load_bytes(
      constant("good", DType::int32, {}, number(7, 4)) +
          constant("short", DType::int32, {3}, bytes(4, "1234")) +
          constant("negative", DType::int32, {-2}, "") +
          constant("deep", DType::int32, std::vector<int64_t>(9, 1), "") +
          constant("overflowing", DType::int32, {1LL << 40, 1LL << 40}, "") +
          constant("fits", DType::int32, {200}, two_values) +
          constant("beyond", DType::int32, {200}, two_values) + node("untyped", "Neg", {"good"}) +
          node("odd", "NoSuchOp", {"good"}, dtype_attr("T", DType::int32)),
      {.memory_limit = 1000});
  CHECK(evaluate(loaded.output("good")).item<int32_t>() == 4);
  CHECK(evaluate(sum(loaded.output("fits"))).item<int32_t>() == 399);
  for (const char* name : {"short", "negative", "deep", "overflowing", "beyond", "untyped", "odd"})
    CHECK_THROWS_WITH(evaluate(loaded.output(name)), Contains(name));
}

TEST_CASE("import: the oldest graphs mean any shape by [], and devices are not binding") {
  using namespace proto;
  const std::string x =
      node("x", "Placeholder", {},
           dtype_attr("dtype") + attr("shape", bytes(7, "")) + bytes(4, "/job:ps/gpu:3"));
  const Output old = load_bytes(x).input("x");
  CHECK(evaluate(old * 2, {{old, ones}}).shape() == ones.shape());
  const Output recent = load_bytes(x + bytes(4, number(1, 22)), {.keep_devices = true}).input("x");
  CHECK(recent.shape() == Shape{});
  CHECK_THAT(recent.operation().def().device, Contains("job:ps"));
}

TEST_CASE("import: a file that is no graph gets an error that names it") {
  const std::string whole = contents_of(tensorflow_data / "version_2/saved_model.pb");
  for (const auto& [bytes, reason] :
       std::map<std::string, std::string>{{"", "empty"},
                                          {"node {\n  name: \"x\"\n}\n", "text"},
                                          {"\x93NUMPY\1\0"s, "no graph"},
                                          {whole.substr(0, whole.size() / 2), "truncated"},
                                          {"AFGRAPH\n", "truncated"},
                                          {proto::node("a", "NoOp", {"^a"}), "cycle"},
                                          {proto::node("a", "NoOp", {"b:x"}), "bad tensor name"}})
    CHECK_THROWS_WITH(load_bytes(bytes), Contains("graph.pb") && Contains(reason));
  CHECK_THROWS_WITH(load_graph(tensorflow_data), Contains("no saved_model.pb"));
}

struct References {
  explicit References(const LoadOptions& options = {}, const std::string& file = "references.pb")
      : loaded{load_graph(tensorflow_data / file, options)} {}

  void run(const std::string& target, float x = 0) {
    session.run({{loaded.input("x"), Tensor::scalar(x)}}, {}, {loaded.graph.operation(target)});
  }
  Tensor fetch(const std::string& name, float x = 0) {
    return session.run({{loaded.input("x"), Tensor::scalar(x)}}, {loaded.output(name)})[0];
  }
  float number(const std::string& name, float x = 0) { return fetch(name, x).item<float>(); }

  LoadedGraph loaded;
  Session session{loaded.graph};
};

TEST_CASE_METHOD(References, "import: reference variables start without a value") {
  CHECK_FALSE(fetch("IsVariableInitialized").item<bool>());
  CHECK_THROWS_WITH(fetch("v"), Contains("\"v\" is uninitialised"));
  run("init");
  CHECK(fetch("IsVariableInitialized").item<bool>());
  CHECK(number("v") == 1);
}

TEST_CASE_METHOD(References, "import: a reference is read when its consumer runs") {
  run("init");
  CHECK(number("add", 2) == 3);
  CHECK(number("after_add", 1) == 40);
  CHECK(number("beside_add", 1) == 5);
  CHECK(number("product", 2) == 10);
  run("descend");
  CHECK(number("v") == 2.5F);
  CHECK(fetch("scatter") == Tensor::of<int32_t>({21, 2, 13}));
  CHECK(fetch("reshape") == Tensor::of<int32_t>({4, 5}));
}

TEST_CASE_METHOD(References, "import: references pass into branches and loops") {
  run("init");
  CHECK(number("either", -1) == -5);
  CHECK(number("v") == -5);
  CHECK(number("either", 1) == 5);
  CHECK(number("count", 3) == 3);
  CHECK(number("v") == 11);
}

TEST_CASE("import: a variable's Identity sees updates in loops and branches") {
  References graph{{}, "aliases.pb"};
  const auto from_start = [&](const std::string& name, float x) {
    graph.run("init");
    return graph.number(name, x);
  };
  CHECK(from_start("doubled", 5) == 32);
  CHECK(from_start("doubled", 0) == 1);
  CHECK(from_start("nested", 3) == 64);
  CHECK(from_start("mixed", 4) == 27);
  CHECK(from_start("until", 9) == 4);
  CHECK(from_start("branch", 1) == 20);
  CHECK(from_start("branch", -3) == -3);
  CHECK(from_start("either", 1) == 2);
  CHECK(from_start("either", -1) == -2);
}

TEST_CASE("import: a variable's Identity that is fed keeps that value in loops and branches") {
  References graph{{.feeds = {{"v/read:0", DType::float32}}}, "aliases.pb"};
  graph.run("init");
  const Feeds feeds{{graph.loaded.input("v/read"), Tensor::scalar(3.0F)},
                    {graph.loaded.input("x"), Tensor::scalar(9.0F)}};
  CHECK(graph.session.run(feeds, {graph.loaded.output("until")})[0].item<float>() == 6);
  CHECK(graph.session.run(feeds, {graph.loaded.output("branch")})[0].item<float>() == 30);
}

TEST_CASE_METHOD(References, "import: the old queue ops work") {
  run("enqueue", 4);
  CHECK(number("dequeue") == 4);
}

TEST_CASE("import: a reference variable can be fed") {
  References graph{{.feeds = {{"v:0", DType::float32}}}};
  const Feeds feeds{{graph.loaded.input("v"), Tensor::scalar(3.0F)},
                    {graph.loaded.input("x"), Tensor::scalar(2.0F)}};
  CHECK(graph.session.run(feeds, {graph.loaded.output("product")})[0].item<float>() == 6);
}

TEST_CASE("import: a TensorFlow 1 SavedModel, with partitions, signatures, tags and assets") {
  const fs::path folder = tensorflow_data / "version_1";
  const LoadedGraph model = load_graph(folder);
  CHECK(model.format == Format::saved_model);
  CHECK(model.signature == "serving_default");
  CHECK(evaluate(model.output("sums"), {{model.input("rows"), ones}}).item<float>() == 6.5F);
  CHECK_THROWS_WITH(model.input("row"), Contains("has the inputs rows"));
  CHECK(parameters_by_layer(model.graph) ==
        std::vector<LayerParameters>{{"linear", 0, 1}, {"linear/w", 3, 0}, {"path", 0, 1}});

  const LoadedGraph where = load_graph(folder, {.signature = "where"});
  Session session{where.graph};
  session.run({}, {}, where.init_operations);
  CHECK(contents_of(session.run({}, {where.output("path")})[0].item<std::string>()) == "word\n");

  CHECK(load_graph(folder, {.tags = {"train", "gpu"}}).signatures.empty());
  CHECK_THROWS_WITH(load_graph(folder, {.tags = {"train"}}), Contains("\"serve\", \"gpu,train\""));
  CHECK_THROWS_WITH(load_graph(folder, {.signature = "x"}), Contains("serving_default, where"));
}

TEST_CASE("import: a MetaGraph takes the checkpoint beside it, or the one given") {
  const auto result = [](const LoadedGraph& model) {
    return evaluate(model.output("y"), {{model.input("x"), ones}}).item<float>();
  };
  const LoadedGraph beside = load_graph(tensorflow_data / "meta_graph/model-7.meta");
  CHECK(beside.format == Format::meta_graph);
  CHECK(result(beside) == 6.5F);

  const Scratch scratch;
  const fs::path alone = scratch / "alone.meta";
  fs::copy(tensorflow_data / "meta_graph/model-7.meta", alone);
  CHECK_THROWS_WITH(result(load_graph(alone)), Contains("uninitialised"));
  CHECK(result(load_graph(alone, {.checkpoint = tensorflow_data / "meta_graph"})) == 6.5F);
  CHECK_THROWS_WITH(load_graph(alone, {.checkpoint = tensorflow_data / "version_2"}),
                    Contains("is missing"));
  CHECK_THROWS_WITH(
      load_graph(alone, {.checkpoint = tensorflow_data / "meta_graph", .memory_limit = 8}),
      Contains("memory limit"));
}

TEST_CASE("import: a graph with no saver takes the values that have its variables' names") {
  using namespace proto;
  const LoadOptions options{.checkpoint = tensorflow_data / "checkpoint/mixed"};
  const auto variable = [](const std::string& name, DType dtype) {
    return node(name, "VariableV2", {}, dtype_attr("dtype", dtype) + attr("shape", bytes(7, "")));
  };
  const std::string name = "layer/weight_9";
  CHECK(evaluate(load_bytes(variable(name, DType::float64), options).output(name)).item<double>() ==
        9);
  CHECK_THROWS_WITH(load_bytes(variable(name, DType::int32), options), Contains("holds float64"));
  CHECK_THROWS_WITH(load_bytes(variable("other", DType::int32), options), Contains("holds none"));
}

TEST_CASE("import: a TensorFlow 2 SavedModel, whose functions have effects and several outputs") {
  const LoadedGraph model = load_graph(tensorflow_data / "version_2", {.signature = "rank"});
  Session session{model.graph};
  const auto [best, places] = session.run({{model.input("values"), Tensor::of<float>({3, 9, 5})}},
                                          {model.output("best"), model.output("places")});
  CHECK(best == Tensor::of<float>({9, 5}));
  CHECK(places == Tensor::of<int32_t>({1, 2}));
  CHECK(session.snapshot().variables.at("calls").item<int32_t>() == 41);
  CHECK(model.graph.trainable_variables().size() == 2);

  const Scratch scratch;
  const fs::path copy = copy_of("version_2", scratch);
  fs::remove_all(copy / "variables");
  CHECK_THROWS_WITH(load_graph(copy), Contains("variables.index"));
}

TEST_CASE("import: saving an imported model keeps its restored values") {
  const LoadedGraph model = load_graph(tensorflow_data / "version_2");
  const Scratch scratch;
  model.graph.save(scratch / "model.graph");
  const LoadedGraph saved = load_graph(scratch / "model.graph");
  CHECK(saved.format == Format::native);
  const Output images = saved.input(model.input("images").name());
  const Tensor result = evaluate(saved.output(model.output("probabilities").name()),
                                 {{images, Tensor{DType::float32, {1, 8, 8, 1}}}});
  CHECK(distance(result, Tensor::of<float>({0.0320586, 0.0871443, 0.2368828, 0.6439143}, {1, 4})) <
        1e-6);
}

TEST_CASE("import: a GraphDef 100,000 nodes deep loads and runs") {
  using namespace proto;
  constexpr int depth = 100'000;
  std::string graph = node("0", "VariableV2", {}, dtype_attr("dtype"));
  for (int i = depth; i > 0; --i)
    graph += node(std::to_string(i), "Neg", {std::to_string(i - 1)}, dtype_attr("T"));
  const LoadedGraph loaded = load_bytes(graph);
  const Feeds feeds{{loaded.input("0"), Tensor::scalar(2.0F)}};
  CHECK(evaluate(loaded.output(std::to_string(depth)), feeds).item<float>() == 2);
}

TEST_CASE("inspect: parameters are counted by layer, without the optimizer's") {
  Graph graph;
  const Output x = graph.placeholder<float>("x", {any, 3});
  graph.variable("counter", Tensor::scalar(0));
  Adam{}.minimize(sum(nn::dense(nn::dense(x, 5), 2)));
  CHECK(parameters_by_layer(graph) ==
        std::vector<LayerParameters>{{"counter", 0, 1}, {"dense", 20, 0}, {"dense_1", 12, 0}});
}

TEST_CASE("inspect: Graphviz gets scopes, typed edges, control edges and escaped names") {
  Graph graph;
  const Output x = graph.placeholder<float>("say \"x\\", {any, 3});
  const auto scope = graph.name_scope("layer");
  group({identity(x, "copy")}, "done");
  CHECK_THAT(to_graphviz(graph), Contains(R"(n0 [label="say \"x\\\nPlaceholder")") &&
                                     Contains("subgraph \"cluster layer\"") &&
                                     Contains("n0 -> n1 [label=\"float32 [?, 3]\"]") &&
                                     Contains("n1 -> n2 [style=dashed]"));
}

}  // namespace
}  // namespace actorflow::test
