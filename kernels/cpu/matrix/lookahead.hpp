#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "kernels/prefetch.hpp"

namespace actorflow::cpu {

/// Cache lines that will be needed soon. A strip asks for them one by one between its sums, so that
/// memory works while the multipliers do. They are only hints, and need not be valid addresses.
class Lookahead {
 public:
  static constexpr int64_t line_floats = 16;

  void clear() { next_ = end_ = 0; }
  int64_t remaining() const { return end_ - next_; }

  /// What there is no room for is left out.
  void add(const float* first, int64_t floats) {
    if (floats <= 0) return;
    const int64_t lines = std::min(lines_of(place_in_line(first), floats), capacity - end_);
    list(reinterpret_cast<uintptr_t>(first), lines, lines_.data() + end_);
    end_ += lines;
  }
  void add_rows(const float* first, int64_t rows, int64_t stride, int64_t floats) {
    if (rows <= 0) return;
    if (floats == stride) return add(first, rows * floats);
    // Rows may begin anywhere in a line, unless they all begin alike.
    const int64_t lines =
        lines_of(stride % line_floats == 0 ? place_in_line(first) : line_floats - 1, floats);
    const int64_t row_bytes = stride * static_cast<int64_t>(sizeof(float));
    rows = std::min(rows, (capacity - end_) / lines);
    uintptr_t* to = lines_.data() + end_;
    end_ += rows * lines;
    auto begin = reinterpret_cast<uintptr_t>(first);
    for (int64_t row = 0; row < rows; ++row, to += lines, begin += row_bytes)
      list(begin, lines, to);
  }

  /// The addresses of the next `count`, of those that remain.
  const uintptr_t* take(int64_t count) { return lines_.data() + (next_ += count) - count; }

  void fetch_next(int64_t most) {
    const int64_t count = std::min(most, remaining());
    std::for_each_n(take(count), count, [](uintptr_t line) { fetch(line); });
  }

  static void fetch(uintptr_t line) {
    prefetch(reinterpret_cast<const void*>(line));  // NOLINT(*-no-int-to-ptr)
  }

 private:
  static constexpr int64_t line_bytes = line_floats * sizeof(float);
  static constexpr int64_t capacity = 2048;
  /// So many addresses are written at once, as a vector.
  static constexpr int64_t batch = 4;

  static int64_t place_in_line(const float* element) {
    return static_cast<int64_t>(reinterpret_cast<uintptr_t>(element) % line_bytes / sizeof(float));
  }
  static int64_t lines_of(int64_t place, int64_t floats) {
    return (place + floats + line_floats - 1) / line_floats;
  }
  /// Writes whole batches.
  static void list(uintptr_t first, int64_t lines, uintptr_t* to) {
    using Batch [[gnu::vector_size(batch * sizeof(uintptr_t))]] = uintptr_t;
    Batch addresses = Batch{0, line_bytes, 2 * line_bytes, 3 * line_bytes} + first;
    for (int64_t i = 0; i < lines; i += batch, addresses += batch * line_bytes)
      std::memcpy(to + i, &addresses, sizeof addresses);
  }

  int64_t next_ = 0;
  int64_t end_ = 0;
  std::array<uintptr_t, capacity + batch> lines_;
};

}  // namespace actorflow::cpu
