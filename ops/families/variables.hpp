// For the ops whose first input is a variable.
#pragma once

#include "ops/families/family.hpp"

namespace actorflow {

/// Throws unless a tensor of this type can stand beside the variable, element for element.
void require_fits_variable(const NodeView& node, DType dtype, const Shape& shape);
/// Throws unless input `values` has one of the variable's rows for each element of input `indices`.
void require_rows_of_variable(const NodeView& node, size_t values, size_t indices);

/// The size of a variable's first axis, as a scalar.
Output row_count(const Output& handle);

}  // namespace actorflow
