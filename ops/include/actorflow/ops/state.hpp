// Changing variables. Each change is atomic, and stays even if its step later fails.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

/// `value` must have the variable's dtype and shape.
Operation assign(const Variable& variable, const Operand& value);
Operation assign_add(const Variable& variable, const Operand& value);
Operation assign_sub(const Variable& variable, const Operand& value);

}  // namespace actorflow
