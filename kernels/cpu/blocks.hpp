// Whole tensors and regular blocks of them, in the device's memory.
#pragma once

#include "kernels/cpu/family.hpp"
#include "kernels/cpu/strided.hpp"

namespace actorflow::cpu {

/// Passes the first input on, in the shape of the first output.
Kernel reshaping(const KernelSetup& setup);
/// Skips `factory` where the first output has no elements, however long its other axes are.
KernelFactory unless_empty(KernelFactory factory);

/// Every element is the one of `value`.
Tensor filled(KernelContext& c, const Shape& shape, const Tensor& value);
Tensor zeros(KernelContext& c, DType dtype, const Shape& shape);
/// `x` itself if it has this dtype.
Tensor converted(KernelContext& c, const Tensor& x, DType dtype);
/// `x` itself if nothing else holds it, or else a copy.
Tensor writable(KernelContext& c, Tensor x);

/// Makes a tensor of a block of another. One that lies in one piece shares its memory.
class BlockReader {
 public:
  /// `result` has as many elements as `block`.
  BlockReader(DType dtype, const Shape& block, const StridedCopy::Place& from, const Shape& result);
  Tensor operator()(KernelContext& c, const Tensor& whole) const;

 private:
  StridedCopy copy_;
  Shape result_;
  int64_t offset_;
  int64_t count_;
  bool in_one_piece_ = true;
};

/// The first output is this block of the first input.
Kernel reading_block(const KernelSetup& setup, const StridedCopy::Place& from);

}  // namespace actorflow::cpu
