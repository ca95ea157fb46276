#pragma once

#ifdef __SSE2__
#include <xmmintrin.h>
#endif

namespace actorflow::cpu {

/// Decaying averages and vanishing gradients end up as subnormal numbers, on which x86 processors
/// can be a hundred times slower. While this lives, the thread treats them as zero.
class FlushSubnormals {
#ifdef __SSE2__
 public:
  FlushSubnormals() {
    if (changes()) _mm_setcsr(saved_ | flush);
  }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() {
    if (changes()) _mm_setcsr(saved_);
  }

 private:
  /// To set the register drains the pipeline, so an inner one leaves it alone.
  bool changes() const { return (saved_ & flush) != flush; }

  /// Of results, and of operands.
  static constexpr unsigned flush = 0x8000 | 0x40;
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace actorflow::cpu
