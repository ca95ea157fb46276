// Kernels that choose each element from one of three inputs.
#include <cstring>

#include "kernels/cpu/blocks.hpp"
#include "kernels/cpu/by_size.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

/// A row of one input, whose step is 0 or 1.
template <class T>
struct Row {
  const T* data;
  int64_t step;
};

/// Reads both choices as integers and blends them, which the compiler can turn into vectors.
template <int64_t AStep, int64_t BStep, class T>
void blend(const uint8_t* condition, const T* a, const T* b, T* out, int64_t length) {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  for (int64_t i = 0; i < length; ++i) {
    Word first;
    Word second;
    std::memcpy(&first, a + i * AStep, sizeof(Word));
    std::memcpy(&second, b + i * BStep, sizeof(Word));
    const Word chosen = condition[i] != 0 ? first : second;
    std::memcpy(out + i, &chosen, sizeof(Word));
  }
}

/// `out` may be one of the choices.
template <class T>
void select_row(Row<uint8_t> condition, Row<T> a, Row<T> b, T* out, int64_t length) {
  if (condition.step == 0) {
    const Row<T> chosen = *condition.data != 0 ? a : b;
    if (chosen.data == out) return;
    if (chosen.step == 0) std::fill_n(out, length, *chosen.data);
    if (chosen.step != 0) std::copy_n(chosen.data, length, out);
  } else if constexpr (sizeof(T) == 4 || sizeof(T) == 8) {
    constexpr std::array loops{blend<0, 0, T>, blend<0, 1, T>, blend<1, 0, T>, blend<1, 1, T>};
    loops[2 * a.step + b.step](condition.data, a.data, b.data, out, length);
  } else {
    for (int64_t i = 0; i < length; ++i) {
      out[i] = condition.data[i] != 0 ? a.data[i * a.step] : b.data[i * b.step];
    }
  }
}

template <class T>
Kernel select_as(const StridedWalk<4>& walk) {
  return [walk](KernelContext& c) {
    const auto* condition = static_cast<const uint8_t*>(c.input(0).data());
    const auto* a = static_cast<const T*>(c.input(1).data());
    const auto* b = static_cast<const T*>(c.input(2).data());
    auto* out = static_cast<T*>(c.allocate_over(0, {1, 2}));
    c.parallel_for(walk.count(), 2, [&](int64_t begin, int64_t end) {
      const auto step = walk.steps();
      walk.visit(begin, end, [&](const auto& at, int64_t length) {
        select_row<T>({condition + at[0], step[0]}, {a + at[1], step[1]}, {b + at[2], step[2]},
                      out + at[3], length);
      });
    });
  };
}

/// `condition` is the shape from which the first input is broadcast.
Kernel select_by(const KernelSetup& setup, const Shape& condition) {
  const Shape& shape = setup.outputs()[0].shape;
  if (condition.element_count() == 1 && setup.shape(1) == shape && setup.shape(2) == shape) {
    return [](KernelContext& c) { c.set_output(0, c.take_input(*c.in<bool>(0) ? 1 : 2)); };
  }
  const StridedWalk<4> walk{
      shape,
      {broadcast_strides(condition, shape), broadcast_strides(setup.shape(1), shape),
       broadcast_strides(setup.shape(2), shape), dense_strides(shape)}};
  return dispatch_by_size(setup.dtype(1), [&]<class T>() { return select_as<T>(walk); });
}

Kernel select(const KernelSetup& setup) { return select_by(setup, setup.shape(0)); }

Kernel select_rows(const KernelSetup& setup) {
  Shape condition = setup.shape(0);
  while (condition.rank() < setup.shape(1).rank()) condition.push_back(1);
  return select_by(setup, condition);
}

constexpr auto clip = []<class T>(const KernelSetup& setup) {
  return [low_step = std::min(setup.shape(1).rank(), 1),
          high_step = std::min(setup.shape(2).rank(), 1)](KernelContext& c) {
    const T* x = c.in<T>(0);
    const T* low = c.in<T>(1);
    const T* high = c.in<T>(2);
    T* out = c.out<T>(0, {0});
    c.parallel_for(c.input(0).size(), 2, [&](int64_t begin, int64_t end) {
      if (low_step + high_step == 0) {
        const T least = *low;
        const T most = *high;
        for (int64_t i = begin; i < end; ++i) out[i] = larger(smaller(x[i], most), least);
        return;
      }
      for (int64_t i = begin; i < end; ++i) {
        out[i] = larger(smaller(x[i], high[i * high_step]), low[i * low_step]);
      }
    });
  };
};

}  // namespace

std::vector<KernelDef> select_kernels() {
  return {
      {"ClipByValue", typed_wide(wide_real_types, clip)},
      {"Select", select_rows},
      {"SelectV2", select},
  };
}

}  // namespace actorflow::cpu
