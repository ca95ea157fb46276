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

/// The first `variables` inputs are the variable and its slots, whose new values are expected.
OpRow update(const std::string& op, size_t variables, const std::vector<double>& inputs,
             const std::vector<double>& expected, const Attrs& attrs = {}) {
  const auto build = [=](In x) {
    Outputs operands = x;
    for (size_t i = 0; i < variables; ++i) operands[i] = Variable{x[i]}.handle();
    return after(add(op, operands, attrs), [&] {
      Outputs values;
      for (size_t i = 0; i < variables; ++i) values.push_back(Variable{x[i]}.read());
      return stack(values);
    });
  };
  OpRow row{op, {}, build, reals(expected), true};
  for (const double value : inputs) row.inputs.push_back(real(value));
  return row;
}

Rows state_rows() {
  const auto two_reads = [](In x) { return x[0] * Variable{x[0]}.read(); };
  const Attrs nesterov{{"use_nesterov", true}};
  const std::vector<double> adam{1, 0, 0, 0.5, 0.75, 0.1, 0.5, 0.75, 1, 2};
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
      update("ResourceApplyGradientDescent", 1, {1, 0.1, 2}, {0.8}),
      update("ResourceApplyMomentum", 2, {1, 4, 0.1, 1, 0.5}, {0.7, 3}),
      update("ResourceApplyMomentum", 2, {1, 4, 0.1, 1, 0.5}, {0.75, 3}, nesterov),
      update("ResourceApplyAdagrad", 2, {1, 9, 0.5, 4}, {0.6, 25}),
      update("ResourceApplyRMSProp", 3, {1, 2, 1, 0.1, 0.5, 0.5, 1, 2}, {0.4, 3, 0.6}),
      update("ResourceApplyAdam", 3, adam, {0.95, 1, 1}),
      update("ResourceApplyAdam", 3, adam, {0.925, 1, 1}, nesterov),
  };
}

const TablePart part{state_rows};

}  // namespace
}  // namespace actorflow::test
