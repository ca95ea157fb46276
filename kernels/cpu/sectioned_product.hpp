// A weight's gradient is a small sum over many rows of both operands. When those are cut into
// sections, each thread reads only the rows that it made.
#pragma once

#include "kernels/cpu/float_product.hpp"

namespace actorflow::cpu {

bool suits_sections(const Product& product);

/// The sections, and so the order of the sums, depend on the sizes alone.
Producer sectioned_product(const Product& product, int thread_budget);

}  // namespace actorflow::cpu
