#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/wide_types.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

Kernel where(const KernelSetup& setup) {
  return [shape = setup.shape(0)](KernelContext& c) {
    const Tensor flags = converted(c, c.input(0), DType::boolean);
    const auto all = flags.values<bool>();
    const int rank = shape.rank();
    Tensor result = c.temporary(DType::int64, {std::count(all.begin(), all.end(), true), rank});
    int64_t* out = result.mutable_values<int64_t>().data();
    Strides position{};
    for (const bool flag : all) {
      if (flag) out = std::copy_n(position.begin(), rank, out);
      for (int axis = rank - 1; axis >= 0 && ++position[axis] == shape.begin()[axis]; --axis) {
        position[axis] = 0;
      }
    }
    c.set_output(0, std::move(result));
  };
}

/// By open addressing, in a table that is at most half full.
template <class T>
void find_first_equals(KernelContext& c, std::span<const T> keys, const IndexList& firsts) {
  const auto bits = static_cast<int>(std::bit_width(keys.size())) + 1;
  const IndexList table{c, int64_t{1} << bits};
  std::ranges::fill(table.all(), -1);
  for (int64_t i = 0; i < std::ssize(keys); ++i) {
    firsts[i] = i;
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(keys[i])) continue;
    }
    constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    auto slot = static_cast<int64_t>((std::hash<T>{}(keys[i]) * golden_ratio) >> (64 - bits));
    while (table[slot] >= 0 && keys[table[slot]] != keys[i]) {
      slot = (slot + 1) & ((int64_t{1} << bits) - 1);
    }
    if (table[slot] < 0) table[slot] = i;
    firsts[i] = table[slot];
  }
}

/// For each element of a list, the position of the first that equals it; for a NaN, its own.
IndexList first_equals(KernelContext& c, const Tensor& list) {
  DType dtype = list.dtype();
  if (dtype != DType::string) dtype = is_floating(dtype) ? DType::float64 : DType::int64;
  const Tensor keys = converted(c, list, dtype);
  IndexList firsts{c, keys.size()};
  dispatch(Types<int64_t, double, std::string>{}, dtype,
           [&]<class T>() { find_first_equals(c, keys.values<T>(), firsts); });
  return firsts;
}

Tensor elements_at(KernelContext& c, const Tensor& list, RowNumbers positions) {
  return gather_rows(c, list, {.rows = list.size()}, positions, {std::ssize(positions)});
}

Kernel unique(const KernelSetup& setup) {
  return
      [dtype = setup.outputs()[1].dtype, counts = setup.outputs().size() == 3](KernelContext& c) {
        const Tensor& x = c.input(0);
        const IndexList places = first_equals(c, x);
        const IndexList kept{c, x.size()};
        int64_t count = 0;
        for (int64_t i = 0; i < x.size(); ++i) {
          const bool is_first = places[i] == i;
          if (is_first) kept[count] = i;
          places[i] = is_first ? count++ : places[places[i]];
        }
        c.set_output(0, elements_at(c, x, kept.all().first(count)));
        c.set_output(1, places.as(c, dtype, x.shape()));
        if (!counts) return;
        const IndexList tally{c, count};
        std::ranges::fill(tally.all(), 0);
        for (const int64_t place : places.all()) ++tally[place];
        c.set_output(2, tally.as(c, dtype, {count}));
      };
}

Kernel list_diff(const KernelSetup& setup) {
  return [dtype = setup.outputs()[1].dtype](KernelContext& c) {
    const Tensor& x = c.input(0);
    const Tensor& y = c.input(1);
    Tensor both = c.temporary(x.dtype(), {y.size() + x.size()});
    copy_elements(x.dtype(), y.data(), both.mutable_data(), y.size());
    copy_elements(x.dtype(), x.data(), advance(both.mutable_data(), x.dtype(), y.size()), x.size());
    const IndexList firsts = first_equals(c, both);
    const IndexList kept{c, x.size()};
    int64_t count = 0;
    for (int64_t i = 0; i < x.size(); ++i) {
      if (firsts[y.size() + i] >= y.size()) kept[count++] = i;
    }
    c.set_output(0, elements_at(c, x, kept.all().first(count)));
    c.set_output(1, kept.as(c, dtype, {count}));
  };
}

/// A key for each element, such that larger elements have smaller keys. A NaN is the largest.
Tensor descending_keys(KernelContext& c, const Tensor& x) {
  const bool floating = is_floating(x.dtype());
  const Tensor wide = converted(c, x, floating ? DType::float64 : DType::int64);
  Tensor keys = c.temporary(DType::int64, x.shape());
  int64_t* out = keys.mutable_values<int64_t>().data();
  if (!floating) {
    const int64_t flip = x.dtype() == DType::uint64 ? INT64_MAX : -1;
    for (const int64_t value : wide.values<int64_t>()) *out++ = value ^ flip;
    return keys;
  }
  for (const double value : wide.values<double>()) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    const int64_t key = value < 0 ? magnitude : -magnitude;
    *out++ = std::isnan(value) ? INT64_MIN : key;
  }
  return keys;
}

/// Writes the positions of the `k` smallest keys in order. `space` has room for all.
void smallest_positions(std::span<const int64_t> keys, int64_t k, std::span<int64_t> space,
                        int64_t* out) {
  const auto before = [keys](int64_t a, int64_t b) {
    return keys[a] != keys[b] ? keys[a] < keys[b] : a < b;
  };
  std::iota(space.begin(), space.end(), 0);
  if (k == std::ssize(keys)) {
    std::sort(space.begin(), space.end(), before);
  } else {
    std::partial_sort(space.begin(), space.begin() + k, space.end(), before);
  }
  std::copy_n(space.begin(), k, out);
}

Kernel top_k(const KernelSetup& setup) {
  const int64_t length = setup.shape(0)[-1];
  const DType dtype = setup.outputs()[1].dtype;
  require(Tensor::scalar(length - 1).cast(dtype).cast(DType::int64).item<int64_t>() == length - 1,
          "the positions in {} do not fit in {}", setup.shape(0), dtype);
  return [length, dtype, shape = setup.outputs()[0].shape](KernelContext& c) {
    const Tensor keys = descending_keys(c, c.input(0));
    const int64_t rows = keys.size() / length;
    const int64_t k = shape[-1];
    const IndexList space{c, keys.size()};
    const IndexList best{c, rows * k};
    c.parallel_for(rows, 8 * length + 200 * k, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        smallest_positions(keys.values<int64_t>().subspan(row * length, length), k,
                           space.all().subspan(begin * length, length), &best[row * k]);
      }
    });
    c.set_output(0,
                 gather_rows(c, c.input(0), {.batches = rows, .rows = length}, best.all(), shape));
    c.set_output(1, best.as(c, dtype, shape));
  };
}

/// False for a target that is no class, and for a row that is not all finite.
template <class T>
bool is_in_top(std::span<const T> scores, int64_t target, int64_t k) {
  if (target < 0 || target >= std::ssize(scores)) return false;
  int64_t better = 0;
  bool finite = true;
  for (const T score : scores) {
    better += score > scores[target] ? 1 : 0;
    finite = finite && std::isfinite(score);
  }
  return finite && better < k;
}

constexpr auto in_top_k = []<class T>(const KernelSetup& setup) {
  const int64_t k = setup.input_count() == 3 ? *setup.integer(2) : setup.attrs().get<int64_t>("k");
  return [k, classes = setup.shape(0)[1]](KernelContext& c) {
    const IndexInput input{c, 1};
    const RowNumbers targets = input.all();
    const auto scores = c.input(0).values<T>();
    bool* out = c.out<bool>();
    c.parallel_for(std::ssize(targets), 4 * classes, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        out[row] = is_in_top(scores.subspan(row * classes, classes), targets[row], k);
      }
    });
  };
};

}  // namespace

std::vector<KernelDef> search_kernels() {
  return {
      {"InTopK", typed(float_types, in_top_k)},
      {"InTopKV2", typed(float_types, in_top_k)},
      {"ListDiff", list_diff},
      {"TopKV2", unless_empty(top_k)},
      {"Unique", unique},
      {"UniqueWithCounts", unique},
      {"Where", where},
  };
}

}  // namespace actorflow::cpu
