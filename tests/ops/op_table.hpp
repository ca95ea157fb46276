#pragma once

#include "tests/support/support.hpp"

namespace actorflow::test {

using In = const Outputs&;
using Build = std::function<Output(In)>;

/// One use of an op. Its values, its shape rule and its gradient are all checked from this.
struct OpRow {
  std::string op;
  /// Floating-point ones are float64, and are differentiated with respect to.
  Tensors inputs;
  Build build;
  /// Worked out apart from the kernel. Rows that add a case for a gradient may leave it out.
  Tensor expected{};
  /// Whether the inputs are variables, and not placeholders.
  bool on_variables = false;
};

using Rows = std::vector<OpRow>;

/// Each file of rows/ has one, which adds its rows to the table.
struct TablePart {
  TablePart(std::initializer_list<Rows (*)()> groups);
};

Rows op_table();

// For writing rows.

Tensor reals(const std::vector<double>& values);
Tensor reals(const std::vector<double>& values, const Shape& shape);
Tensor real(double value);
Tensor ints(const std::vector<int32_t>& values);
Tensor bools(const std::vector<bool>& values);
/// {{1, 2, 3}, {4, 5, 6}}
Tensor matrix();
/// 1 to 9, as one image of one channel.
Tensor image();

Operation add(const std::string& op, const Outputs& inputs, const Attrs& attrs = {});
/// Builds one node of all the inputs.
Build raw(const std::string& op, const Attrs& attrs = {}, size_t port = 0);
Output after(const Operation& operation, const std::function<Output()>& build);
/// Against `reference`, on random numbers from `low` to 2.
OpRow unary(const std::string& op, Output (*build)(const Output&), double (*reference)(double),
            double low = -2);

}  // namespace actorflow::test
