// Placement and partitioned variables on real tasks.
#include <actorflow/placement.hpp>

#include "tests/support/support.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {
namespace {

constexpr int64_t vocabulary = 20'000;
constexpr int64_t units = 32;

/// `count` ids, of which `distinct` differ, from all over the table.
Tensor spread_ids(int64_t count, int64_t distinct, int64_t shift = 0) {
  std::vector<int64_t> ids(count);
  for (int64_t i = 0; i < count; ++i) ids[i] = (i % distinct * 7919 + shift) % vocabulary;
  return Tensor::of(ids);
}

template <class Table>
Operation train_on(const Table& table, const Output& ids) {
  const Variable weights =
      ids.graph().variable("weights", random_tensor({units, 1}, 2).cast(DType::float32));
  const Output loss = mean(square(matmul(gather_rows(table, ids), weights) - 1));
  return Adam{.learning_rate = 0.05}.minimize(loss);
}

TEST_CASE("a partitioned table trains on servers like a whole one in one process",
          "[partitioned]") {
  const Tensor initial = random_tensor({vocabulary, units}).cast(DType::float32);
  const auto trained = [](const Output& value, const Operation& train,
                          const SessionOptions& options) {
    Session session{value.graph(), options};
    for (int step = 0; step < 6; ++step) {
      // With one id, most parts have no row to give.
      const Tensor ids = spread_ids(64, step == 3 ? 1 : 40, step % 2);
      session.run({{value.graph().output("ids"), ids}}, {}, {train});
    }
    return session.run({}, {value})[0];
  };
  Graph alone;
  const Variable whole = alone.variable("table", initial);
  const Tensor wanted =
      trained(whole, train_on(whole, alone.placeholder<int64_t>("ids", {any})), {});
  CHECK(distance(wanted, initial) > 0.05);

  const TestCluster tasks{{{"ps", 2}, {"worker", 1}}};
  Graph graph;
  const auto setter = GENERATE(false, true)
                          ? replica_device_setter(graph, {.cluster = tasks.spec()})
                          : cluster_scope(graph, tasks.spec());
  const PartitionedVariable table{graph, "table", initial, {.parts = 3}};
  const Operation train = train_on(table, graph.placeholder<int64_t>("ids", {any}));
  CHECK(distance(trained(table.read(), train, {.cluster = tasks.chief()}), wanted) < 1e-6);
}

TEST_CASE("a partitioned table's traffic follows the rows used", "[partitioned]") {
  const TestCluster tasks{{{"ps", 2}, {"worker", 1}}};
  Graph graph;
  const auto setter = replica_device_setter(graph, {.cluster = tasks.spec()});
  const PartitionedVariable table{
      graph, "table", {DType::float32, {vocabulary, units}}, {.parts = 2}, nn::uniform(-1, 1)};
  const Output ids = graph.placeholder<int64_t>("ids", {any});
  const Operation train = train_on(table, ids);
  constexpr uint64_t row_bytes = units * sizeof(float);

  Session session{graph, {.cluster = tasks.chief()}};
  CHECK(tasks.sent().bytes < vocabulary * row_bytes / 20);
  const auto bytes_of_step = [&](int64_t distinct) {
    const uint64_t before = tasks.sent().bytes;
    session.run({{ids, spread_ids(2000, distinct)}}, {}, {train});
    return static_cast<double>(tasks.sent().bytes - before);
  };
  for (int step = 0; step < 5; ++step) bytes_of_step(1);
  for (const int64_t distinct : {500, 2000}) {
    // Each row comes, its gradient goes back, and its number goes with both.
    const auto rows = static_cast<double>(distinct * 2 * (row_bytes + sizeof(int64_t)));
    CHECK(bytes_of_step(distinct) == Approx(rows).epsilon(0.15));
  }
  CHECK_THROWS_WITH(session.run({{ids, Tensor::of<int64_t>({3, vocabulary})}}, {}, {train}),
                    Contains("out of range"));
  CHECK(session.step() == 7);
}

TEST_CASE("a session spreads heavy branches over its workers", "[placement]") {
  const TestCluster tasks{{{"ps", 1}, {"worker", 2}}};
  Graph graph;
  const Output x = graph.placeholder<float>("x", {512, 512});
  const Output y = graph.placeholder<float>("y", {512, 512});
  const Output total = sum(matmul(matmul(x, x), x)) + sum(matmul(matmul(y, y), y));
  Session session{graph, {.cluster = tasks.chief()}};
  std::vector<DeviceName> products;
  for (const PlacedNode& node : session.placement({x, y}, {total})) {
    if (node.op == "MatMul") products.push_back(node.device);
  }
  CHECK(std::ranges::count(products, TaskName{"worker", 0}.device()) == 2);
  CHECK(std::ranges::count(products, TaskName{"worker", 1}.device()) == 2);
  const Feeds feeds{{x, random_tensor({512, 512}, 1).cast(DType::float32)},
                    {y, random_tensor({512, 512}, 2).cast(DType::float32)}};
  CHECK(distance(session.run(feeds, {total})[0], evaluate(total, feeds)) < 1e-3);
}

}  // namespace
}  // namespace actorflow::test
