// Element i comes from block i / lanes of the node's stream, whichever thread makes it.
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/cpu/rows.hpp"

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

Kernel uniform_integers(const KernelSetup& setup) {
  return [shape = setup.outputs()[0].shape, dtype = setup.dtype(1)](KernelContext& c) {
    const int64_t low = IndexInput{c, 1}.all()[0];
    const int64_t high = IndexInput{c, 2}.all()[0];
    const int64_t count = shape.element_count();
    require(low < high || count == 0, "there is no integer from {} up to {}", low, high);
    const IndexList draws{c, count};
    const RandomStream stream = c.random();
    c.parallel_for(count, 100, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        draws[i] = plus(low, static_cast<int64_t>(stream.below(minus(high, low), i)));
      }
    });
    c.set_output(0, draws.as(c, dtype, shape));
  };
}

/// By Fisher and Yates.
Kernel shuffle(const KernelSetup& setup) {
  const Shape& shape = setup.shape(0);
  if (shape.element_count() <= 1) return reshaping(setup);
  return [shape, layout = RowLayout::along(shape, 0)](KernelContext& c) {
    const IndexList order{c, layout.rows};
    std::iota(order.all().begin(), order.all().end(), 0);
    for (int64_t last = layout.rows - 1; last > 0; --last) {
      std::swap(order[last], order[static_cast<int64_t>(c.random().below(last + 1, last))]);
    }
    c.set_output(0, gather_rows(c, c.input(0), layout, order.all(), shape));
  };
}

/// Turns logits into the running sum of their weights. One that is not finite has none.
void accumulate_weights(std::span<double> logits) {
  double largest = std::numeric_limits<double>::lowest();
  for (const double logit : logits) {
    if (std::isfinite(logit)) largest = std::max(largest, logit);
  }
  double total = 0;
  for (double& logit : logits) {
    if (std::isfinite(logit)) total += std::exp(logit - largest);
    logit = total;
  }
}

Kernel multinomial(const KernelSetup& setup) {
  return [shape = setup.outputs()[0].shape, dtype = setup.outputs()[0].dtype,
          classes = setup.shape(0)[1]](KernelContext& c) {
    Tensor logits = writable(c, converted(c, c.input(0), DType::float64));
    const std::span all = logits.mutable_values<double>();
    const int64_t count = shape[1];
    const IndexList draws{c, shape.element_count()};
    const RandomStream stream = c.random();
    c.parallel_for(shape[0], 40 * classes + 100 * count, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const std::span sums = all.subspan(row * classes, classes);
        accumulate_weights(sums);
        for (int64_t i = row * count; i < (row + 1) * count; ++i) {
          const double point = uniform_lanes<double>(stream, i, 53)[0] * sums.back();
          draws[i] = std::upper_bound(sums.begin(), sums.end(), point) - sums.begin();
        }
      }
    });
    c.set_output(0, draws.as(c, dtype, shape));
  };
}

}  // namespace

std::vector<KernelDef> random_kernels() {
  return {
      {"Multinomial", unless_empty(multinomial)},
      {"RandomShuffle", shuffle},
      {"RandomStandardNormal", sampling(normal, 400)},
      {"RandomUniform", uniform},
      {"RandomUniformInt", uniform_integers},
      {"TruncatedNormal", sampling(truncated, 500)},
  };
}

}  // namespace actorflow::cpu
