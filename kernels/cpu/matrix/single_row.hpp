// One row times a matrix that is read where it lies. That is bound by its loads.
#pragma once

#include "kernels/cpu/matrix/strip.hpp"

namespace actorflow::cpu {

/// Of a right operand that is not packed, as many as the processor follows well.
inline constexpr int64_t rows_at_once = 8;

/// For a strip of one row that does not add. It reads nothing past the ends of `b`'s rows.
void multiply_single_row(const Strip& strip);

}  // namespace actorflow::cpu
