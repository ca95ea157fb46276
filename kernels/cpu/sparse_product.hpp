// A float32 product that skips the zeros of one operand. After a ReLU, half or more of the
// activations and of their gradients are zeros.
#pragma once

#include "kernels/cpu/float_product.hpp"

namespace actorflow::cpu {

/// Whether it could ever be the faster, on this processor.
bool may_skip_zeros(const Product& product);

/// Returns false, having done nothing, if a sample of each operand has too few zeros to gain by.
/// Which way it goes depends on the operands and the processor, never on threads. A zero times an
/// infinity is still NaN. `result` and `finish` are as for a `Producer`.
bool multiply_skipping_zeros(KernelContext& c, const Product& product, int threads, float* result,
                             const Finisher* finish);

}  // namespace actorflow::cpu
