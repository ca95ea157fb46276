// Element i comes from block i / lanes of the node's stream, whichever thread makes it.
#include <cmath>
#include <numbers>

#include "kernels/cpu/family.hpp"

namespace actorflow::cpu {
namespace {

template <class T>
using Lanes = std::array<T, 16 / sizeof(T)>;

/// `digits` random binary digits in each lane, from 0 up to, but not including, 1.
template <class T>
Lanes<T> uniform_lanes(const RandomStream& stream, uint64_t block, int digits) {
  const auto bits = stream.block(block);
  const T unit = 1 / static_cast<T>(int64_t{1} << digits);
  Lanes<T> lanes;
  for (size_t i = 0; i < lanes.size(); ++i) {
    const uint64_t word =
        sizeof(T) == 4 ? uint64_t{bits[i]} << 32 : (uint64_t{bits[2 * i]} << 32) | bits[2 * i + 1];
    lanes[i] = static_cast<T>(static_cast<int64_t>(word >> (64 - digits))) * unit;
  }
  return lanes;
}

/// By Box and Muller.
template <class T>
Lanes<T> normal_lanes(const RandomStream& stream, uint64_t block) {
  Lanes<T> lanes = uniform_lanes<T>(stream, block, std::numeric_limits<T>::digits);
  for (size_t i = 0; i < lanes.size(); i += 2) {
    const T radius = std::sqrt(-2 * std::log(1 - lanes[i]));
    const T angle = 2 * std::numbers::pi_v<T> * lanes[i + 1];
    lanes[i] = radius * std::cos(angle);
    lanes[i + 1] = radius * std::sin(angle);
  }
  return lanes;
}

template <class T>
Lanes<T> truncated_lanes(const RandomStream& stream, uint64_t block) {
  constexpr int attempt_shift = 48;
  Lanes<T> lanes;
  size_t filled = 0;
  for (uint64_t attempt = 0; filled < lanes.size(); ++attempt) {
    for (const T value : normal_lanes<T>(stream, block + (attempt << attempt_shift))) {
      if (filled < lanes.size() && std::abs(value) < 2) lanes[filled++] = value;
    }
  }
  return lanes;
}

/// `draw.operator()<T>(stream, block)` gives one block's elements.
template <class Draw>
KernelFactory sampling(Draw draw, int64_t block_cost) {
  return widened([=](const KernelSetup& setup) {
    const int64_t count = setup.outputs()[0].shape.element_count();
    return dispatch(float_types, setup.outputs()[0].dtype, [&]<class T>() -> Kernel {
      return [=](KernelContext& c) {
        constexpr auto width = static_cast<int64_t>(Lanes<T>{}.size());
        T* out = c.out<T>();
        const RandomStream stream = c.random();
        c.parallel_for((count + width - 1) / width, block_cost, [&](int64_t begin, int64_t end) {
          for (int64_t block = begin; block < end; ++block) {
            const Lanes<T> lanes = draw.template operator()<T>(stream, block);
            std::copy_n(lanes.begin(), std::min(width, count - block * width), out + block * width);
          }
        });
      };
    });
  });
}

Kernel uniform(const KernelSetup& setup) {
  // With no more digits than the dtype holds, rounding cannot reach 1.
  static const std::map<DType, int> digits_of{
      {DType::bfloat16, 8}, {DType::float16, 11}, {DType::float32, 24}, {DType::float64, 53}};
  const auto draw = [digits = digits_of.at(setup.outputs()[0].dtype)]<class T>(
                        const RandomStream& stream, uint64_t block) {
    return uniform_lanes<T>(stream, block, digits);
  };
  return sampling(draw, 80)(setup);
}

constexpr auto normal = []<class T>(const RandomStream& stream, uint64_t block) {
  return normal_lanes<T>(stream, block);
};

constexpr auto truncated = []<class T>(const RandomStream& stream, uint64_t block) {
  return truncated_lanes<T>(stream, block);
};

}  // namespace

std::vector<KernelDef> random_kernels() {
  return {
      {"RandomStandardNormal", sampling(normal, 400)},
      {"RandomUniform", uniform},
      {"TruncatedNormal", sampling(truncated, 500)},
  };
}

}  // namespace actorflow::cpu
