// A float32 matrix product, in blocks that stay in the caches. The order of its sums depends on the
// sizes alone, and not on how it is shared out.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/cpu/matrix/packing.hpp"
#include "kernels/cpu/matrix/strip.hpp"

namespace actorflow::cpu {

/// What is done with a result's elements while they are in the cache.
struct Finisher {
  /// Is given `count` finished ones, from `offset` on.
  void operator()(int64_t offset, int64_t count, const float* values) const {
    finish(offset, count, values);
  }

  std::function<void(int64_t offset, int64_t count, const float* values)> finish;
  /// Lists the memory that finishing those elements would touch.
  std::function<void(int64_t offset, int64_t count, Lookahead&)> foresee = [](int64_t, int64_t,
                                                                              Lookahead&) {};
};

struct Span {
  int64_t size() const { return end - begin; }

  int64_t begin = 0;
  int64_t end = 0;
};

/// [m, k] times [k, n], where none is 0.
class MatrixProduct {
 public:
  struct Operands {
    MatrixView a;
    MatrixView b;
    /// Dense. It may be null if there is a finisher, unless `needs_result`.
    float* result = nullptr;
    const Finisher* finish = nullptr;
    /// If not null, it holds `b` as a product of these sizes packs it, or is to with `packs`.
    float* packed = nullptr;
    bool packs = true;
    /// Where this product begins in the result.
    int64_t first_offset = 0;
    /// For a caller that comes again with the same `b`: what it read last is still in the cache.
    bool goes_backwards = false;
    /// What the caller will touch next, which is fetched meanwhile.
    std::array<std::span<const float>, 3> upcoming{};
  };

  MatrixProduct(int64_t m, int64_t k, int64_t n, const StripKernel& kernel = strip_kernel());

  /// Whether partial sums are kept in the result.
  bool needs_result() const { return block_depth_ < k_; }
  int64_t packed_size() const { return k_ * rounded_up(n_, kernel_.panel_width); }

  struct Share {
    Span rows;
    Span columns;
  };
  /// Parts of the result, of about equal cost: one for each thread, or a few if that costs little.
  std::vector<Share> share_out(int threads) const;

  void multiply(const Operands& operands, const Share& share) const;

 private:
  /// The size of a part, and its multiply-adds for each unit of depth.
  struct Cut {
    int64_t rows;
    int64_t columns;
    double cost;
  };

  Cut cheapest_cut(int64_t parts) const;
  void multiply_unpacked(const Operands& operands, const Share& share) const;
  /// The part of `b` that is packed at once.
  struct Block {
    Span depth;
    Span columns;
  };
  class BlockPass;

  StripKernel kernel_;
  int64_t m_;
  int64_t k_;
  int64_t n_;
  int64_t block_depth_;
  int64_t block_width_;
};

}  // namespace actorflow::cpu
