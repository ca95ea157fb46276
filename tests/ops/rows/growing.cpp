#include "ops/families/updates.hpp"
#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

/// Adds 2 for each of the keys to a new table, and then gives what `read` builds.
OpRow after_adding(const std::string& op, Output (*read)(const GrowingTable&, const Output& keys),
                   const Tensor& expected) {
  const auto build = [read](In x) {
    Graph graph = x[0].graph();
    const GrowingTable table{graph, "table", {.units = 1, .trainable = false}};
    const Output twos = graph.constant(Tensor::of<float>({2, 2, 2}, {3, 1}));
    return after(table.add(x[0], twos), [&] { return read(table, x[0]); });
  };
  return {op, {Tensor::of<int64_t>({7, -1, 7})}, build, expected};
}

Rows growing_rows() {
  const auto look_up = [](const GrowingTable& table, const Output& keys) {
    return table.lookup(keys);
  };
  const auto checked_descent = [](In x) {
    const Variable weight{x[0]};
    const Operation update = add("ResourceApplyGradientDescent", {weight.handle(), x[1], x[2]});
    return after(group({update, finite_update_checks(update).at(0)}),
                 [&] { return weight.read(); });
  };
  return {
      after_adding("GrowingApply", look_up, reals({4, 2, 4}, {3, 1})),
      after_adding("GrowingGather", look_up, reals({4, 2, 4}, {3, 1})),
      after_adding(
          "GrowingKeys",
          [](const GrowingTable& table, const Output& /*keys*/) { return table.keys(); },
          Tensor::of<int64_t>({7, -1})),
      {"CheckUpdate", {real(5), real(0.5), real(2)}, checked_descent, real(4), true},
  };
}

const TablePart part{growing_rows};

}  // namespace
}  // namespace actorflow::test
