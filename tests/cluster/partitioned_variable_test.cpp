#include "tests/cluster/placed_graph.hpp"

namespace actorflow::test {
namespace {

std::vector<int64_t> rows_by_part(const Shape& shape, const Partitioning& partitioning) {
  const PartitionedVariable table{Graph{}, "t", {DType::float32, shape}, partitioning, nn::zeros()};
  std::vector<int64_t> rows;
  for (const Variable& part : table.parts()) rows.push_back(part.shape()[0]);
  return rows;
}

TEST_CASE("a variable is cut by count or by bytes", "[partitioned]") {
  using Rows = std::vector<int64_t>;
  CHECK(rows_by_part({10, 4}, {.parts = 4}) == Rows{3, 3, 2, 2});
  CHECK(rows_by_part({2}, {.parts = 4}) == Rows{1, 1});
  CHECK(rows_by_part({10, 4}, {.most_bytes = 79}) == Rows{4, 3, 3});
  CHECK(rows_by_part({10, 4}, {.most_bytes = 80}) == Rows{5, 5});
  CHECK(rows_by_part({10, 4}, {.most_bytes = SIZE_MAX}) == Rows{10});

  CHECK_THROWS_WITH(rows_by_part({10, 4}, {.most_bytes = 15}), Contains("a row of \"t\""));
  CHECK_THROWS_WITH(rows_by_part({10}, {}), Contains("needs either"));
  CHECK_THROWS_WITH(rows_by_part({10}, {.parts = 2, .most_bytes = 8}), Contains("needs either"));
  CHECK_THROWS_WITH(rows_by_part({1 << 30}, {.most_bytes = 4}), Contains("can have only"));
  CHECK_THROWS_WITH(rows_by_part({any, 4}, {.parts = 2}), Contains("known shape"));
  CHECK_THROWS_WITH(rows_by_part({}, {.parts = 2}), Contains("known shape"));
  CHECK_THROWS_WITH(PartitionedVariable{}.read(), Contains("empty"));
}

TEST_CASE("a partitioned variable gives the rows of the whole", "[partitioned]") {
  const int64_t parts = GENERATE(1, 3, 4, 10);
  const Tensor initial = random_tensor({10, 2, 3}).cast(DType::float32);
  Graph graph;
  const PartitionedVariable table{graph, "table", initial, {.parts = parts}};
  const Output ids = graph.placeholder<int32_t>("ids", {any, 2});
  const Output rows = gather_rows(table, ids);
  CHECK(rows.shape() == Shape{any, 2, 2, 3});
  CHECK(evaluate(table.read()) == initial);

  const auto pairs = [](const std::vector<int32_t>& values) {
    return Tensor::of(values).reshaped({std::ssize(values) / 2, 2});
  };
  for (const Tensor& wanted :
       {pairs({9, 8, 7, 6, 5, 4, 3, 2, 1, 0, 3, 9}), pairs({4, 4}), pairs({})}) {
    CHECK(evaluate(rows, {{ids, wanted}}) ==
          evaluate(gather(graph.constant(initial), ids), {{ids, wanted}}));
  }
  for (const int32_t bad : {-1, 10, INT32_MAX}) {
    CHECK_THROWS_WITH(evaluate(rows, {{ids, pairs({2, bad})}}),
                      Contains("out of range for the variable \"table\" of 10 rows") &&
                          Contains(std::to_string(bad)));
  }
}

TEST_CASE("a partitioned variable's gradients are sparse, also from a loop", "[partitioned]") {
  const Tensor initial = random_tensor({10, 3}).cast(DType::float32);
  Graph graph;
  const PartitionedVariable table{graph, "table", initial, {.parts = 3}};
  const Variable whole = graph.variable("whole", initial);
  const Output ids = graph.constant(Tensor::of<int64_t>({9, 0, 9, 4, 1, 1}).reshaped({3, 2}));
  const auto loss = [&](const auto& variable) {
    const Scan steps =
        scan({graph.constant(1.0F)}, {ids}, [&](const Outputs& state, const Outputs& row) {
          return Scan{{sum(tanh(gather_rows(variable, row[0]) * state[0]))}};
        });
    return steps.state[0] + sum(square(gather_rows(variable, ids)));
  };
  const Outputs found = gradients(loss(table), {table.parts().begin(), table.parts().end()});
  for (const Output& gradient : found) CHECK(sparse_rows_of(gradient));
  CHECK(distance(evaluate(concat(found, 0)), evaluate(gradients(loss(whole), {whole})[0])) < 1e-6);
}

TEST_CASE("the setter spreads an embedding's parts, which its calls share", "[partitioned]") {
  Graph graph;
  const auto setter = replica_device_setter(graph, {.ps_tasks = 2});
  nn::PartitionedEmbedding embedding{.vocabulary = 90, .units = 4, .partitioning = {.parts = 3}};
  const Output ids = graph.placeholder<uint8_t>("ids", {any});
  CHECK((embedding(ids) + embedding(ids)).shape() == Shape{any, 4});
  std::map<std::string, std::string> devices;
  for (const Variable& part : graph.variables())
    devices[part.name()] = part.operation().def().device;
  CHECK(devices ==
        std::map<std::string, std::string>{{"embedding/table/part_0", "/job:ps/task:0"},
                                           {"embedding/table/part_1", "/job:ps/task:1"},
                                           {"embedding/table/part_2", "/job:ps/task:0"}});
  CHECK_THROWS_WITH(embedding(cast(ids, DType::float32)), Contains("named by integers"));
}

}  // namespace
}  // namespace actorflow::test
