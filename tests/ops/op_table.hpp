#pragma once

#include "tests/support/support.hpp"

namespace actorflow::test {

using Outputs = std::vector<Output>;

/// One use of an op. Its values, its shape rule and its gradient are all checked from this.
struct OpRow {
  std::string op;
  /// Floating-point ones are float64, and are differentiated with respect to.
  Tensors inputs;
  std::function<Output(const Outputs&)> build;
  /// Worked out apart from the kernel. Rows that add a case for a gradient may leave it out.
  Tensor expected{};
  /// Whether the inputs are variables, and not placeholders.
  bool on_variables = false;
};

std::vector<OpRow> op_table();

}  // namespace actorflow::test
