#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

Rows reduce_rows() {
  const Tensor cube = random_tensor({2, 3, 4});
  const Tensor flags = bools({true, false, true, true}).reshaped({2, 2});
  Rows rows{
      {"Sum", {matrix()}, [](In x) { return sum(x[0], {0}); }, reals({5, 7, 9})},
      {"Sum",
       {reals({1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2})},
       [](In x) {
         return sum(x[0], {0, 2});
       },
       reals({14, 22})},
      {"Mean", {matrix()}, [](In x) { return mean(x[0]); }, real(3.5)},
      {"Max", {matrix()}, [](In x) { return max(x[0], {-1}, true); }, reals({3, 6}, {2, 1})},
      {"Min", {matrix()}, [](In x) { return min(x[0], {1}); }, reals({1, 4})},
      {"Prod",
       {reals({2, 0, 3, 4, 5, 0.5}, {2, 3})},
       [](In x) { return product(x[0], {1}); },
       reals({0, 10})},
      {"Prod", {matrix()}, [](In x) { return product(x[0]); }, real(720)},
      {"All", {flags}, [](In x) { return all_true(x[0], {1}); }, bools({false, true})},
      {"Any", {flags}, [](In x) { return any_true(x[0]); }, Tensor::scalar(true)},
      {"Cumsum",
       {matrix()},
       [](In x) { return cumsum(x[0], -1); },
       reals({1, 3, 6, 4, 9, 15}, {2, 3})},
      {"Cumsum",
       {matrix()},
       [](In x) { return cumsum(x[0], 0, {.exclusive = true, .reverse = true}); },
       reals({4, 5, 6, 0, 0, 0}, {2, 3})},
      {"Cumprod",
       {reals({2, 3, 4})},
       [](In x) { return cumprod(x[0], 0, {.exclusive = true}); },
       reals({1, 2, 6})},
      {"Cumprod",
       {reals({2, 3, 4})},
       [](In x) { return cumprod(x[0], 0, {.reverse = true}); },
       reals({24, 12, 4})},
      {"Sum",
       {cube},
       [](In x) {
         return sum(x[0], {-3, -1});
       }},
      {"Sum",
       {cube},
       [](In x) {
         return sum(x[0], {-1, 1});
       }},
      {"Sum", {matrix()}, [](In x) { return sum(x[0], {}); }, matrix()},
      {"ArgMax",
       {reals({1, 7, 7, 9, 2, 3}, {2, 3})},
       [](In x) { return argmax(x[0], 1); },
       ints({1, 0})},
      {"ArgMin",
       {reals({1, 7, 7, 9, 2, 3}, {2, 3})},
       [](In x) { return argmin(x[0], 0); },
       ints({0, 1, 1})},
      {"L2Loss", {matrix()}, [](In x) { return l2_loss(x[0]); }, real(45.5)},
  };
  for (const auto* op : {"Sum", "Mean", "Max", "Min", "Prod"})
    rows.push_back({op, {cube, ints({-1, 0})}, raw(op)});
  return rows;
}

const TablePart part{reduce_rows};

}  // namespace
}  // namespace actorflow::test
