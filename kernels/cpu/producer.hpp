#pragma once

#include <actorflow/kernel.hpp>

#include "kernels/cpu/balance.hpp"
#include "kernels/cpu/matrix/product.hpp"

namespace actorflow::cpu {

/// A float32 kernel that can head a fusion.
struct Producer {
  void operator()(KernelContext& c) const { produce(c, c.out<float>(), nullptr); }

  /// With a finisher, `result` is only working space, and may be null unless it is needed.
  std::function<void(KernelContext&, float* result, const Finisher* finish)> produce;
  bool needs_result = true;
};

/// For a producer that has its result all at once.
inline void finish_whole(KernelContext& c, const float* result, int64_t size,
                         const Finisher* finish) {
  if (finish == nullptr) return;
  c.parallel_for(
      size, 2, [&](int64_t begin, int64_t end) { (*finish)(begin, end - begin, result + begin); });
}

}  // namespace actorflow::cpu
