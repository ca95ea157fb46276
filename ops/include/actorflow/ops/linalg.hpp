// Linear algebra on batches of matrices, which are the last two axes.
#pragma once

#include <actorflow/ops/math.hpp>

namespace actorflow {

/// The batch axes broadcast. Transposing a complex operand also conjugates it.
Output batch_matmul(const Output& a, const Output& b, const MatMulOptions& options = {});
/// A sum of products of one or two operands, such as "bij,bjk->bik". "..." stands for any further
/// axes, which broadcast. A repeated letter reads a diagonal or, after the arrow, writes one.
Output einsum(std::string_view equation, const std::vector<Output>& operands);
Output determinant(const Output& matrices);
/// A singular matrix fails the step.
Output inverse(const Output& matrices);

}  // namespace actorflow
