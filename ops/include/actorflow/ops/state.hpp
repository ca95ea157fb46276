// Changing variables, and reading parts of them. Each change is atomic, and stays even if its step
// later fails.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// `value` must have the variable's dtype and shape.
Operation assign(const Variable& variable, const Operand& value);
Operation assign_add(const Variable& variable, const Operand& value);
Operation assign_sub(const Variable& variable, const Operand& value);

/// The sizes that it has now, as an int32 list.
Output variable_shape(const Variable& variable);
/// The rows that `indices` name, without a snapshot of the whole. The gradient is sparse.
Output gather_rows(const Variable& variable, const Output& indices);

/// These change the rows that `indices` name, in order, or none if one is out of range. `values`
/// has a row for each index, or is a scalar.
Operation scatter_update(const Variable& variable, const Output& indices, const Operand& values);
Operation scatter_add(const Variable& variable, const Output& indices, const Operand& values);
Operation scatter_sub(const Variable& variable, const Output& indices, const Operand& values);
Operation scatter_mul(const Variable& variable, const Output& indices, const Operand& values);
Operation scatter_min(const Variable& variable, const Output& indices, const Operand& values);
Operation scatter_max(const Variable& variable, const Output& indices, const Operand& values);

}  // namespace actorflow
