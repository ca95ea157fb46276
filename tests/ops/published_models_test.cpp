// Real SavedModels, which are not part of the repository, against TensorFlow's own results.
#include <nlohmann/json.hpp>

#include <numeric>

#include "tests/support/support.hpp"

namespace actorflow::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

Shape shape_in(const json& entry) { return Shape{entry["shape"].get<std::vector<int64_t>>()}; }

void check_variables(const fs::path& folder, const json& expected) {
  const NamedTensors stored = read_tensorflow_checkpoint(folder);
  CHECK(stored.size() == expected.size());
  const NamedTensors restored = Session{load_graph(folder).graph}.snapshot().variables;
  for (const auto& item : expected.items()) {
    INFO(item.key());
    const json& entry = item.value();
    const Tensor& tensor = stored.at(item.key());
    CHECK(to_string(tensor.dtype()) == entry["dtype"].get<std::string>());
    CHECK(tensor.shape() == shape_in(entry));
    if (tensor.dtype() == DType::string) continue;
    const std::vector<double> values = as_doubles(tensor);
    CHECK(std::accumulate(values.begin(), values.end(), 0.0) == Approx(entry["sum"].get<double>()));
    CHECK(std::ranges::any_of(restored, [&](const auto& pair) { return pair.second == tensor; }));
  }
}

void check_outputs(const fs::path& folder, const json& expected) {
  const LoadedGraph model =
      load_graph(folder, {.tags = expected["tags"].get<std::vector<std::string>>(),
                          .signature = expected["signature"].get<std::string>()});
  Feeds feeds;
  for (const auto& input : expected["inputs"].items()) {
    const auto values = input.value()["values"].get<std::vector<float>>();
    feeds.push_back({model.input(input.key()), Tensor::of(values, shape_in(input.value()))});
  }
  for (const auto& output : expected["outputs"].items()) {
    const auto values = output.value()["values"].get<std::vector<float>>();
    const Tensor result = evaluate(model.output(output.key()), feeds);
    CHECK(distance(result, Tensor::of(values, shape_in(output.value()))) <
          expected["atol"].get<double>());
  }
}

TEST_CASE("published SavedModels give TensorFlow's outputs and variables") {
  const fs::path models = source_folder.parent_path() / "shared/saved_models";
  if (!fs::is_directory(models)) {
    WARN("test skipped: there is no " << models);
    return;
  }
  CHECK_FALSE(fs::is_empty(models));
  for (const fs::directory_entry& model : fs::directory_iterator{models}) {
    INFO(model.path());
    const json expected = json::parse(contents_of(model.path() / "expected.json"));
    check_variables(model.path(), expected["variables"]);
    check_outputs(model.path(), expected);
  }
}

}  // namespace
}  // namespace actorflow::test
