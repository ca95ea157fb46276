#include "kernels/cpu/avx512.hpp"

#include "tests/apps/process.hpp"
#include "tests/support/floats.hpp"

namespace actorflow::test {
namespace {

TEST_CASE("loops give the same bits with AVX-512 as without") {
  if (!cpu::uses_avx512) {
    WARN("test skipped: AVX-512 is not in use");
    return;
  }
  Graph graph;
  const Variable images = graph.variable("images", floats({9, 13, 14, 16}));
  const Variable filter = graph.variable("filter", floats({3, 3, 16, 48}, 2));
  const Variable table = graph.variable("table", floats({50, 37}, 3));
  const Variable weights = graph.variable("weights", floats({37, 70}, 4));
  const Output pooled = max_pool(nn::BatchNorm{}(conv2d(images, filter), true));
  const Output rows = gather_rows(table, graph.constant(Tensor::of<int32_t>({7, 3, 7, 49, 0})));
  const Output logits = matmul(tanh(rows) * sigmoid(rows) + exp(rows) * erf(rows), weights);
  const Output loss = mean(square(pooled)) + sum(softmax(logits) * logits) +
                      mean(matmul(sum(rows, {0}, true), weights));
  const Operation train = Adam{}.minimize(loss);
  const Scratch scratch;
  graph.save(scratch / "model.graph");

  const auto trained = [&](const std::string& setting) {
    Process process{{"run", scratch / "model.graph", "--init-all", "--target", train.name(),
                     "--steps", "3", "--export-variables", scratch / "variables.npz"},
                    {.environment = {"ACTORFLOW_AVX512=" + setting}}};
    REQUIRE(process.wait().status == 0);
    return contents_of(scratch / "variables.npz");
  };
  CHECK((trained("0") == trained("1")));
}

}  // namespace
}  // namespace actorflow::test
