#include "kernels/cpu/matrix/packing.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

#include "kernels/cpu/matrix/vectors.hpp"
#include "kernels/prefetch.hpp"
#include "schema/memory.hpp"

namespace actorflow::cpu {
namespace {

constexpr int64_t lanes = native_lanes;
using Four = VectorOf<4>::type;

/// Four floats from each of `lanes` rows become four rows.
void transpose_block(const float* from, int64_t stride, float* to, int64_t width) {
  const auto four = [&](int64_t row) {
    Four values;
    std::memcpy(&values, from + row * stride, sizeof values);
    return values;
  };
#ifdef __AVX__
  const auto row = [&](int64_t i) {
    return __builtin_shufflevector(four(i), four(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
  };
  const auto low = [](Floats x, Floats y) {
    return __builtin_shufflevector(x, y, 0, 8, 1, 9, 4, 12, 5, 13);
  };
  const auto high = [](Floats x, Floats y) {
    return __builtin_shufflevector(x, y, 2, 10, 3, 11, 6, 14, 7, 15);
  };
#else
  const auto& row = four;
  const auto low = [](Floats x, Floats y) { return __builtin_shufflevector(x, y, 0, 4, 1, 5); };
  const auto high = [](Floats x, Floats y) { return __builtin_shufflevector(x, y, 2, 6, 3, 7); };
#endif
  const std::array rows{row(0), row(1), row(2), row(3)};
  const std::array mixed{low(rows[0], rows[2]), low(rows[1], rows[3]), high(rows[0], rows[2]),
                         high(rows[1], rows[3])};
  store_floats(low(mixed[0], mixed[1]), to);
  store_floats(high(mixed[0], mixed[1]), to + width);
  store_floats(low(mixed[2], mixed[3]), to + 2 * width);
  store_floats(high(mixed[2], mixed[3]), to + 3 * width);
}

/// Goes along a few rows at once, which is the order that memory delivers fastest.
void pack_whole_panels(const MatrixView& b, int64_t depth, int64_t columns, int64_t width,
                       float* to) {
  constexpr int64_t rows_at_once = 8;
  const int64_t stride = b.stride;
  for (int64_t top = 0; top < depth; top += rows_at_once) {
    const int64_t rows = std::min(rows_at_once, depth - top);
    for (int64_t first = 0; first < columns; first += width) {
      const float* from = b.data + top * stride + first;
      float* place = to + first * depth + top * width;
      for (int64_t row = 0; row < rows; ++row, from += stride) {
        for (int64_t i = 0; i < width; i += 2 * lanes, place += 2 * lanes) {
          prefetch(from + i + rows_at_once * stride);
          store_floats(load_floats(from + i), place);
          store_floats(load_floats(from + i + lanes), place + lanes);
        }
      }
    }
  }
}

}  // namespace

void pack_transposed_panel(const MatrixView& b, int64_t depth, int64_t columns, int64_t width,
                           float* to) {
  const float* const data = b.data;
  const int64_t stride = b.stride;
  // In squares of whole cache lines, since with some strides the cache keeps only a few.
  constexpr int64_t side = 16;
  const int64_t whole_columns = columns / lanes * lanes;
  const int64_t whole_depth = depth / 4 * 4;
  for (int64_t left = 0; left < whole_columns; left += side) {
    for (int64_t top = 0; top < whole_depth; top += side) {
      const int64_t bottom = std::min(top + side, whole_depth);
      for (int64_t first = left; first < std::min(left + side, whole_columns); first += lanes) {
        for (int64_t step = top; step < bottom; step += 4)
          transpose_block(data + first * stride + step, stride, to + step * width + first, width);
      }
    }
  }
  for (int64_t column = whole_depth < depth ? 0 : whole_columns; column < columns; ++column) {
    for (int64_t step = column < whole_columns ? whole_depth : 0; step < depth; ++step)
      to[step * width + column] = data[column * stride + step];
  }
}

void pack_panels(const MatrixView& b, int64_t depth, int64_t columns, int64_t width, float* to) {
  const int64_t whole = columns / width * width;
  if (whole < columns) std::fill_n(to + whole * depth, depth * width, 0.0F);
  if (b.is_transposed) {
    for (int64_t first = 0; first < columns; first += width) {
      pack_transposed_panel(b.from(0, first), depth, std::min(width, columns - first), width,
                            to + first * depth);
    }
    return;
  }
  pack_whole_panels(b, depth, whole, width, to);
  for (int64_t row = 0; row < depth && whole < columns; ++row) {
    std::copy_n(b.from(row, whole).data, columns - whole, to + whole * depth + row * width);
  }
}

float* thread_scratch(int64_t floats) {
  static thread_local std::unique_ptr<void, void (*)(void*)> memory{nullptr, std::free};
  static thread_local int64_t capacity = 0;
  if (floats > capacity) {
    memory.reset(allocate_aligned(floats * sizeof(float)));
    capacity = floats;
  }
  return static_cast<float*>(memory.get());
}

}  // namespace actorflow::cpu
