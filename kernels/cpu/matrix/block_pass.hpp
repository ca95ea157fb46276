#pragma once

#include "kernels/cpu/matrix/product.hpp"

namespace actorflow::cpu {

/// Some rows of `a` times one packed block of `b`, a strip at a time. Each strip fetches what the
/// next one needs, and a part of the next block.
class MatrixProduct::BlockPass {
 public:
  static int64_t scratch_floats(int64_t depth, int64_t width);

  /// `next` is empty after the last block.
  BlockPass(const MatrixProduct& product, const Operands& operands, Span rows, const Block& block,
            const Block& next);

  void multiply(const float* panels, float* scratch);

 private:
  int64_t offset_of(int64_t row) const;
  template <class Visit>
  void for_each_run(Span strip, const Visit& visit) const;
  void look_ahead(Span strip);
  void fetch_left(Span strip);
  void fetch_next_block(Span strip);

  const MatrixProduct& product_;
  const Operands& operands_;
  Span rows_;
  Block block_;
  Block next_;
  bool finishes_;
  Lookahead ahead_;
};

}  // namespace actorflow::cpu
