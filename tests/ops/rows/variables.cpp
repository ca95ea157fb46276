#include "tests/ops/op_table.hpp"

namespace actorflow::test {
namespace {

OpRow change(const std::string& op, Operation (*build)(const Variable&, const Operand&),
             double expected) {
  const auto read_after = [build](In x) {
    const Variable variable{x[0]};
    return after(group({build(variable, x[1])}), [&] { return variable.read(); });
  };
  return {op, {real(5), real(2)}, read_after, real(expected), true};
}

using Scatter = Operation (*)(const Variable&, const Output&, const Operand&);

/// Names the last row twice.
OpRow scatter(const std::string& op, Scatter build, const std::vector<double>& expected) {
  const auto read_after = [build](In x) {
    const Variable variable{x[0]};
    return after(build(variable, x[1], x[2]), [&] { return variable.read(); });
  };
  return {op,
          {matrix().reshaped({3, 2}), ints({2, 0, 2}), reals({7, 1, 0, 3, 2, 4}, {3, 2})},
          read_after,
          reals(expected, {3, 2}),
          true};
}

/// An optimizer's rule on one weight. The first inputs are the variable and its slots, whose new
/// values are expected.
struct Update {
  std::string rule;
  size_t gradient;
  std::vector<double> inputs;
  std::vector<double> expected;
  Attrs attrs{};
};

OpRow update_row(const std::string& op, const Update& update, const Tensors& inputs,
                 const Tensor& expected) {
  const auto build = [=, variables = update.expected.size()](In x) {
    Outputs operands = x;
    for (size_t i = 0; i < variables; ++i) operands[i] = Variable{x[i]}.handle();
    return after(add(op, operands, update.attrs), [&] {
      Outputs values;
      for (size_t i = 0; i < variables; ++i) values.push_back(Variable{x[i]}.read());
      return stack(values);
    });
  };
  return {op, inputs, build, expected, true};
}

OpRow dense_row(const Update& update) {
  Tensors inputs;
  for (const double value : update.inputs) inputs.push_back(real(value));
  return update_row("ResourceApply" + update.rule, update, inputs, reals(update.expected));
}

/// The same update, on the second of two equal rows.
OpRow sparse_row(const Update& update) {
  Tensors inputs;
  std::vector<double> expected;
  for (size_t i = 0; i < update.inputs.size(); ++i) {
    const double value = update.inputs[i];
    if (i < update.expected.size()) {
      inputs.push_back(reals({value, value}));
      expected.insert(expected.end(), {value, update.expected[i]});
    } else if (i == update.gradient) {
      inputs.insert(inputs.end(), {reals({value}), ints({1})});
    } else {
      inputs.push_back(real(value));
    }
  }
  return update_row("ResourceSparseApply" + update.rule, update, inputs,
                    reals(expected, {std::ssize(update.expected), 2}));
}

Rows update_rows() {
  const Attrs nesterov{{"use_nesterov", true}};
  const Attrs scaled{{"multiply_linear_by_lr", true}};
  const std::vector<double> adam{1, 0, 0, 0.5, 0.75, 0.1, 0.5, 0.75, 1, 2};
  const std::vector<Update> updates{
      {"GradientDescent", 2, {1, 0.1, 2}, {0.8}},
      {"Momentum", 3, {1, 4, 0.1, 1, 0.5}, {0.7, 3}},
      {"Momentum", 3, {1, 4, 0.1, 1, 0.5}, {0.75, 3}, nesterov},
      {"KerasMomentum", 3, {1, 4, 0.25, 2, 0.5}, {2.5, 1.5}},
      {"KerasMomentum", 3, {1, 4, 0.25, 2, 0.5}, {1.25, 1.5}, nesterov},
      {"Adagrad", 3, {1, 9, 0.5, 4}, {0.6, 25}},
      {"Adagrad", 3, {1, 16, 0.5, 4}, {0.5, 16}, {{"update_slots", false}}},
      {"AdagradV2", 4, {1, 9, 0.5, 3, 4}, {0.75, 25}},
      {"Adadelta", 6, {1, 14, 3, 0.5, 0.5, 1, 4}, {0, 15, 3.5}},
      {"RMSProp", 7, {1, 2, 1, 0.1, 0.5, 0.5, 1, 2}, {0.4, 3, 0.6}},
      {"CenteredRMSProp", 8, {1, 0, 2, 1, 0.1, 0.5, 0.5, 2, 2}, {0.4, 1, 3, 0.6}},
      {"Adam", 9, adam, {0.95, 1, 1}},
      {"Adam", 9, adam, {0.925, 1, 1}, nesterov},
      {"Ftrl", 3, {1, 9, 5, 4, 0.5, 1, 3, -0.5}, {-0.25, 25, 5}},
      {"Ftrl", 3, {1, 9, 5, 4, 0.5, 6, 3, -0.5}, {0, 25, 5}},
      {"Ftrl", 3, {1, 9, 5, 4, 0.5, 2, 3, -0.5}, {-0.5, 25, 5}, scaled},
      {"FtrlV2", 3, {1, 3, 5, 1, 0.5, 1, 1, 1, -1}, {-0.5, 4, 6}},
  };
  Rows rows{dense_row({"AdaMax", 8, {1, 0, 6, 0.5, 0.25, 0.5, 0.5, 1, 2}, {0.875, 1, 3}})};
  for (const Update& update : updates)
    rows.insert(rows.end(), {dense_row(update), sparse_row(update)});
  return rows;
}

Rows indexed_rows() {
  const auto lookup = [](In x) { return gather_rows(Variable{x[0]}, x[1]); };
  const auto batched_lookup = [](In x) {
    return add("ResourceGather", {Variable{x[0]}.handle(), x[1]}, {{"batch_dims", int64_t{1}}})
        .output();
  };
  const auto fill_row = [](In x) {
    const Variable variable{x[0]};
    return after(scatter_update(variable, x[1], 9), [&] { return variable.read(); });
  };
  return {
      {"ResourceGather", {matrix(), ints({1, 1})}, lookup, reals({4, 5, 6, 4, 5, 6}, {2, 3}), true},
      {"ResourceGather", {matrix(), Tensor::scalar<int64_t>(0)}, lookup, reals({1, 2, 3}), true},
      {"ResourceGather", {matrix(), ints({2, 0})}, batched_lookup, reals({3, 4}), true},
      {"VariableShape",
       {matrix()},
       [](In x) { return variable_shape(Variable{x[0]}); },
       ints({2, 3}),
       true},
      {"ResourceScatterUpdate",
       {matrix(), ints({1})},
       fill_row,
       reals({1, 2, 3, 9, 9, 9}, {2, 3}),
       true},
      scatter("ResourceScatterUpdate", scatter_update, {0, 3, 3, 4, 2, 4}),
      scatter("ResourceScatterAdd", scatter_add, {1, 5, 3, 4, 14, 11}),
      scatter("ResourceScatterSub", scatter_sub, {1, -1, 3, 4, -4, 1}),
      scatter("ResourceScatterMul", scatter_mul, {0, 6, 3, 4, 70, 24}),
      scatter("ResourceScatterMin", scatter_min, {0, 2, 3, 4, 2, 1}),
      scatter("ResourceScatterMax", scatter_max, {1, 3, 3, 4, 7, 6}),
  };
}

Rows state_rows() {
  const auto two_reads = [](In x) { return x[0] * Variable{x[0]}.read(); };
  OpRow no_op = change("AssignVariableOp", assign, 2);
  no_op.op = "NoOp";
  return {
      {"VarHandleOp", {real(3)}, two_reads, real(9), true},
      {"ReadVariableOp", {reals({3, 4})}, two_reads, reals({9, 16}), true},
      {"VarIsInitializedOp",
       {real(3)},
       [](In x) { return Variable{x[0]}.is_initialized(); },
       Tensor::scalar(true),
       true},
      no_op,
      change("AssignVariableOp", assign, 2),
      change("AssignAddVariableOp", assign_add, 7),
      change("AssignSubVariableOp", assign_sub, 3),
  };
}

const TablePart part{state_rows, indexed_rows, update_rows};

}  // namespace
}  // namespace actorflow::test
