#include "kernels/cpu/avx512.hpp"
#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/wide_types.hpp"
#include "kernels/reduction_passes.hpp"

namespace actorflow::cpu {
namespace {

using Pass = ReductionPass;

template <class T>
struct Sum {
  static T identity() { return T{}; }
  static T combine(T a, T b) { return plus(a, b); }
};

template <class T>
struct Product {
  static T identity() { return T{1}; }
  static T combine(T a, T b) { return times(a, b); }
};

template <class T>
struct Max {
  using Limits = std::numeric_limits<T>;
  static T identity() {
    return Limits::has_infinity ? static_cast<T>(-Limits::infinity()) : Limits::lowest();
  }
  static T combine(T a, T b) { return larger(a, b); }
};

template <class T>
struct Min {
  using Limits = std::numeric_limits<T>;
  static T identity() { return Limits::has_infinity ? Limits::infinity() : Limits::max(); }
  static T combine(T a, T b) { return smaller(a, b); }
};

template <class Op, class T>
void combine_rows(const T* in, int64_t rows, int64_t stride, int64_t width, T* __restrict out) {
  std::fill_n(out, width, Op::identity());
  for (int64_t row = 0; row < rows; ++row, in += stride) {
    for (int64_t i = 0; i < width; ++i) out[i] = Op::combine(out[i], in[i]);
  }
}

/// Runs on separate lanes, which the compiler can turn into vectors.
template <class Op, class T>
T combine_all(const T* in, int64_t length) {
  constexpr int64_t width = 16;
  T result = Op::identity();
  if (length >= width) {
    std::array<T, width> lanes;
    combine_rows<Op>(in, length / width, width, width, lanes.data());
#pragma GCC unroll 4
    for (int64_t half = width / 2; half > 0; half /= 2) {
      for (int64_t i = 0; i < half; ++i) lanes[i] = Op::combine(lanes[i], lanes[i + half]);
    }
    result = lanes[0];
  }
  for (int64_t i = length / width * width; i < length; ++i) result = Op::combine(result, in[i]);
  return result;
}

/// A long axis is reduced in blocks, and then the blocks are. That bounds rounding error and gives
/// threads something to share, and the result does not depend on how many there are.
template <class Op, class T>
void run_pass(KernelContext& c, const Pass& pass, const T* in, T* out) {
  const int64_t block = pass.inner == 1 ? 4096 : 256;
  const int64_t blocks = std::max<int64_t>((pass.length + block - 1) / block, 1);
  Tensor partials;
  if (blocks > 1) partials = c.temporary(dtype_of<T>, {pass.outer, blocks, pass.inner});
  T* target = blocks > 1 ? static_cast<T*>(partials.mutable_data()) : out;
  const int64_t cost = std::min(block, pass.length) * pass.inner;
  const auto reduce = [=](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t outer = blocks > 1 ? item / blocks : item;
      const int64_t first = (item - outer * blocks) * block;
      const int64_t rows = std::min(block, pass.length - first);
      const T* source = in + (outer * pass.length + first) * pass.inner;
      if (pass.inner == 1) {
        target[item] = combine_all<Op>(source, rows);
      } else {
        combine_rows<Op>(source, rows, pass.inner, pass.inner, target + item * pass.inner);
      }
    }
  };
  c.parallel_for(pass.outer * blocks, cost, with_widest_vectors<T>(reduce));
  if (blocks > 1) run_pass<Op>(c, {pass.outer, blocks, pass.inner}, target, out);
}

/// Returns the output's elements.
template <class Op, class T>
std::span<T> run_passes(KernelContext& c, const std::vector<Pass>& passes) {
  Tensor current = c.input(0);
  for (const Pass& pass : std::span{passes}.first(passes.size() - 1)) {
    Tensor next = c.temporary(dtype_of<T>, {pass.outer, pass.inner});
    run_pass<Op>(c, pass, current.values<T>().data(), next.mutable_values<T>().data());
    current = std::move(next);
  }
  T* out = c.out<T>();
  run_pass<Op>(c, passes.back(), current.values<T>().data(), out);
  return {out, static_cast<size_t>(passes.back().outer * passes.back().inner)};
}

template <template <class> class Op>
constexpr auto reduction = []<class T>(const KernelSetup& setup) {
  return [passes = plan_passes(setup.shape(0), *setup.integers(1))](KernelContext& c) {
    run_passes<Op<T>, T>(c, passes);
  };
};

constexpr auto mean = []<class T>(const KernelSetup& setup) {
  const std::vector<Pass> passes = plan_passes(setup.shape(0), *setup.integers(1));
  int64_t count = 1;
  for (const Pass& pass : passes) count *= pass.length;
  return [passes, count](KernelContext& c) {
    for (T& total : run_passes<Sum<T>, T>(c, passes)) {
      if constexpr (std::is_integral_v<T>) {
        total /= std::max<T>(static_cast<T>(count), 1);
      } else {
        total /= static_cast<T>(count);
      }
    }
  };
};

/// Integers are summed in 64 bits, so that the mean of small ones does not wrap.
Kernel mean_of_any(const KernelSetup& setup) {
  const auto wider = [](DType dtype) {
    return is_integer(dtype) && size_of(dtype) < 8 ? DType::int64 : dtype;
  };
  const KernelFactory wide = typed(float_types + complex_types + Types<int64_t, uint64_t>{}, mean);
  return is_integer(setup.dtype(0)) ? widened(wide, wider)(setup) : wide(setup);
}

constexpr auto l2_loss = []<class T>(const KernelSetup& setup) {
  return [count = setup.shape(0).element_count()](KernelContext& c) {
    const T* x = c.in<T>(0);
    Tensor squares = c.temporary(dtype_of<T>, {count});
    T* halves = squares.mutable_values<T>().data();
    c.parallel_for(count, 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) halves[i] = x[i] * x[i] / 2;
    });
    run_pass<Sum<T>>(c, {1, count, 1}, static_cast<const T*>(halves), c.out<T>());
  };
};

/// The first position of the value that `Op` would keep. A NaN is passed over.
template <template <class> class Op, class Better>
constexpr auto position = []<class T>(const KernelSetup& setup) {
  const Pass pass = plan_passes(setup.shape(0), *setup.integers(1)).front();
  return [pass, result = setup.outputs()[0].dtype,
          shape = setup.outputs()[0].shape](KernelContext& c) {
    const T* in = c.in<T>(0);
    const IndexList positions{c, pass.outer * pass.inner};
    c.parallel_for(pass.outer * pass.inner, 4 * pass.length, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const T* x = in + item / pass.inner * pass.length * pass.inner + item % pass.inner;
        T best = Op<T>::identity();
        int64_t at = 0;
        for (int64_t i = 0; i < pass.length; ++i) {
          if (!Better{}(x[i * pass.inner], best)) continue;
          best = x[i * pass.inner];
          at = i;
        }
        positions[item] = at;
      }
    });
    c.set_output(0, positions.as(c, result, shape));
  };
};

/// Writes the running results of `length` rows of `width`, which lie `step` apart.
template <class Op, class T>
void accumulate(const T* in, int64_t length, int64_t width, int64_t step, bool exclusive,
                T* __restrict out) {
  if (exclusive) std::fill_n(out, width, Op::identity());
  if (!exclusive) std::copy_n(in, width, out);
  for (int64_t row = 1; row < length; ++row) {
    const T* terms = in + (exclusive ? row - 1 : row) * step;
    T* results = out + row * step;
    for (int64_t i = 0; i < width; ++i) results[i] = Op::combine(results[i - step], terms[i]);
  }
}

template <template <class> class Op>
constexpr auto cumulative = []<class T>(const KernelSetup& setup) {
  return [pass = plan_passes(setup.shape(0), *setup.integers(1)).front(),
          exclusive = setup.attrs().get_or("exclusive", false),
          reverse = setup.attrs().get_or("reverse", false)](KernelContext& c) {
    const T* in = c.in<T>(0);
    T* out = c.out<T>();
    c.parallel_for(pass.outer, 2 * pass.length * pass.inner, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t first = (block * pass.length + (reverse ? pass.length - 1 : 0)) * pass.inner;
        accumulate<Op<T>>(in + first, pass.length, pass.inner, reverse ? -pass.inner : pass.inner,
                          exclusive, out + first);
      }
    });
  };
};

/// Passes the input on where each result would be of one element.
KernelFactory unless_trivial(KernelFactory factory) {
  return unless_empty([factory = std::move(factory)](const KernelSetup& setup) {
    const bool trivial = setup.shape(0).element_count() == setup.outputs()[0].shape.element_count();
    return trivial ? reshaping(setup) : factory(setup);
  });
}

}  // namespace

std::vector<KernelDef> reduce_kernels() {
  return {
      {"All", unless_trivial(typed(Types<bool>{}, reduction<Min>))},
      {"Any", unless_trivial(typed(Types<bool>{}, reduction<Max>))},
      {"ArgMax", unless_empty(typed_wide(wide_real_types, position<Max, std::greater<>>))},
      {"ArgMin", unless_empty(typed_wide(wide_real_types, position<Min, std::less<>>))},
      {"Cumprod", unless_empty(typed_wide(wide_number_types, cumulative<Product>))},
      {"Cumsum", unless_empty(typed_wide(wide_number_types, cumulative<Sum>))},
      {"L2Loss", typed(float_types, l2_loss)},
      {"Max", unless_trivial(typed(real_types, reduction<Max>))},
      {"Mean", unless_trivial(mean_of_any)},
      {"Min", unless_trivial(typed(real_types, reduction<Min>))},
      {"Prod", unless_trivial(typed_wide(wide_number_types, reduction<Product>))},
      {"Sum", unless_trivial(typed_wide(wide_number_types, reduction<Sum>))},
  };
}

}  // namespace actorflow::cpu
