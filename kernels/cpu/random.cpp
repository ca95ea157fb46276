// Element i comes from block i / lanes of the node's stream, whichever thread makes it.
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/cpu/rows.hpp"

namespace actorflow::cpu {
namespace {

template <class T>
using Lanes = std::array<T, 16 / sizeof(T)>;

/// A stream, and the first of its blocks that a kernel uses.
struct Start {
  RandomStream stream;
  uint64_t block = 0;
};

using StreamSource = Start (*)(KernelContext&);

Start stateful(KernelContext& c) { return {c.random()}; }

/// From the key and the counter in inputs 1 and 2, whichever algorithm input 3 names.
Start stateless(KernelContext& c) {
  const auto counter = c.input(2).values<uint64_t>();
  return {{*c.in<uint64_t>(1), counter.size() > 1 ? counter[1] : 0}, counter[0]};
}

/// Scrambles the seed under TensorFlow's fixed key, and so gives its results.
Kernel key_and_counter(const KernelSetup& /*setup*/) {
  return [](KernelContext& c) {
    constexpr uint64_t fixed_key = 0x02461e29'3ec8f720;
    const IndexInput seed{c, 0};
    const RandomStream stream{fixed_key, static_cast<uint64_t>(seed.all()[1])};
    const auto bits = stream.block(static_cast<uint64_t>(seed.all()[0]));
    *c.out<uint64_t>(0) = (uint64_t{bits[1]} << 32) | bits[0];
    auto* counter = c.out<uint64_t>(1);
    counter[0] = 0;
    counter[1] = (uint64_t{bits[3]} << 32) | bits[2];
  };
}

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
KernelFactory sampling(Draw draw, int64_t block_cost, StreamSource source) {
  return widened([=](const KernelSetup& setup) {
    const int64_t count = setup.outputs()[0].shape.element_count();
    return dispatch(float_types, setup.outputs()[0].dtype, [&]<class T>() -> Kernel {
      return [=](KernelContext& c) {
        constexpr auto width = static_cast<int64_t>(Lanes<T>{}.size());
        T* out = c.out<T>();
        const Start start = source(c);
        c.parallel_for((count + width - 1) / width, block_cost, [&](int64_t begin, int64_t end) {
          for (int64_t block = begin; block < end; ++block) {
            const Lanes<T> lanes = draw.template operator()<T>(start.stream, start.block + block);
            std::copy_n(lanes.begin(), std::min(width, count - block * width), out + block * width);
          }
        });
      };
    });
  });
}

/// With no more digits than the dtype holds, rounding cannot reach 1.
int digits_of(DType dtype) {
  static const std::map<DType, int> digits{
      {DType::bfloat16, 8}, {DType::float16, 11}, {DType::float32, 24}, {DType::float64, 53}};
  return digits.at(dtype);
}

Kernel uniform(const KernelSetup& setup) {
  const auto draw = [digits = digits_of(setup.outputs()[0].dtype)]<class T>(
                        const RandomStream& stream, uint64_t block) {
    return uniform_lanes<T>(stream, block, digits);
  };
  return sampling(draw, 80, stateful)(setup);
}

/// Takes each word's lowest bits, as TensorFlow does, so that a model's dropout masks are the same.
Kernel stateless_uniform(const KernelSetup& setup) {
  const auto draw = [range = uint64_t{1} << (digits_of(setup.outputs()[0].dtype) - 1)]<class T>(
                        const RandomStream& stream, uint64_t block) {
    const auto bits = stream.block(block);
    const T unit = 1 / static_cast<T>(range);
    Lanes<T> lanes;
    for (size_t i = 0; i < lanes.size(); ++i) {
      const uint64_t word =
          sizeof(T) == 4 ? bits[i] : (uint64_t{bits[2 * i]} << 32) | bits[2 * i + 1];
      lanes[i] = static_cast<T>(static_cast<int64_t>(word & (range - 1))) * unit;
    }
    return lanes;
  };
  return sampling(draw, 80, stateless)(setup);
}

constexpr auto normal = []<class T>(const RandomStream& stream, uint64_t block) {
  return normal_lanes<T>(stream, block);
};

constexpr auto truncated = []<class T>(const RandomStream& stream, uint64_t block) {
  return truncated_lanes<T>(stream, block);
};

/// The bounds are the last two inputs.
template <StreamSource Source>
Kernel uniform_integers(const KernelSetup& setup) {
  return [shape = setup.outputs()[0].shape, dtype = setup.outputs()[0].dtype,
          inputs = setup.input_count()](KernelContext& c) {
    const int64_t low = IndexInput{c, inputs - 2}.all()[0];
    const int64_t high = IndexInput{c, inputs - 1}.all()[0];
    const bool rising = dtype == DType::uint64
                            ? static_cast<uint64_t>(low) < static_cast<uint64_t>(high)
                            : low < high;
    const int64_t count = shape.element_count();
    require(rising || count == 0, "there is no integer from {} up to {}", low, high);
    const IndexList draws{c, count};
    const Start start = Source(c);
    c.parallel_for(count, 100, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        draws[i] =
            plus(low, static_cast<int64_t>(start.stream.below(minus(high, low), start.block + i)));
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
      {"RandomStandardNormal", sampling(normal, 400, stateful)},
      {"RandomUniform", uniform},
      {"RandomUniformInt", uniform_integers<stateful>},
      {"StatelessRandomGetKeyCounter", key_and_counter},
      {"StatelessRandomNormalV2", sampling(normal, 400, stateless)},
      {"StatelessRandomUniformIntV2", uniform_integers<stateless>},
      {"StatelessRandomUniformV2", stateless_uniform},
      {"StatelessTruncatedNormalV2", sampling(truncated, 500, stateless)},
      {"TruncatedNormal", sampling(truncated, 500, stateful)},
  };
}

}  // namespace actorflow::cpu
