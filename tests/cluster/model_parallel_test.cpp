#include <set>

#include "apps/examples/deep_lstm.hpp"
#include "tests/support/support.hpp"
#include "tests/support/test_cluster.hpp"

namespace actorflow::test {
namespace {

using example::DeepLstm;

const std::vector<std::string> a_task_each{"/job:worker/task:0", "/job:worker/task:1",
                                           "/job:worker/task:2"};

TEST_CASE("model parallelism: an LSTM with a layer per task matches its one-device twin") {
  const bool one_loop = GENERATE(false, true);
  CAPTURE(one_loop);
  const DeepLstm twin{{{"", "", ""}, 16, one_loop}};
  Session alone{twin.graph, {.runtime = Runtime{1}}};
  const std::vector<float> expected = twin.train(alone, 8);
  CHECK(expected.back() < expected.front());

  const TestCluster tasks{{{"worker", 3}}};
  const DeepLstm spread{{a_task_each, 16, one_loop}};
  Session session{spread.graph, {.cluster = tasks.chief()}};
  CHECK(spread.train(session, 8) == expected);
  CHECK(digest(session.snapshot().variables) == digest(alone.snapshot().variables));

  const std::vector<Variable> variables = spread.graph.trainable_variables();
  std::set<int> holders;
  for (const PlacedNode& node : session.placement({}, {variables.begin(), variables.end()})) {
    if (node.op == "VarHandleOp") holders.insert(node.device.task.value());
  }
  CHECK(holders == std::set{0, 1, 2});
}

TEST_CASE("model parallelism: an LSTM learns with several steps in flight") {
  const bool one_loop = GENERATE(false, true);
  CAPTURE(one_loop);
  const TestCluster tasks{{{"worker", 3}}};
  const DeepLstm model{{a_task_each, 16, one_loop}};
  Session session{model.graph, {.cluster = tasks.chief()}};
  const std::vector<float> losses = model.train(session, 60, 3);
  CHECK(session.step() == 60);
  CHECK(losses.back() < 0.92 * losses.front());
}

}  // namespace
}  // namespace actorflow::test
