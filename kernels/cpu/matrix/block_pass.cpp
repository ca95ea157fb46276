#include "kernels/cpu/matrix/block_pass.hpp"

#include <optional>

#include "kernels/cpu/subnormals.hpp"

namespace actorflow::cpu {
namespace {

/// A transposed left operand is taken this many rows at a time, to use its cache lines whole.
constexpr int64_t group_rows = 8 * most_strip_rows;

/// Gives each strip [depth, most_strip_rows] floats. The last may be short.
void pack_left(const MatrixView& a, int64_t rows, int64_t depth, float* to) {
  constexpr int64_t ahead = 8;
  const int64_t whole = rows / most_strip_rows * most_strip_rows;
  const int64_t stride = a.stride;
  const float* from = a.data;
  for (int64_t step = 0; step < depth; ++step, from += stride, to += most_strip_rows) {
    for (int64_t i = 0; i < rows + 15; i += 16) prefetch(from + ahead * stride + i);
    for (int64_t row = 0; row < whole; row += most_strip_rows) {
      std::memcpy(to + row * depth, from + row, most_strip_rows * sizeof(float));
    }
    for (int64_t row = whole; row < rows; ++row) to[whole * depth + row - whole] = from[row];
  }
}

/// Unpacked, a transposed strip takes a cache line for each step. That is little beside a wide
/// panel, unless the lines all fall on a few sets of the cache.
bool needs_packing(const MatrixView& a, const StripKernel& kernel) {
  constexpr int64_t page_floats = 1024;
  return a.is_transposed && (kernel.panel_width < 4 * most_lanes || a.stride % page_floats == 0);
}

/// Of the `whole` equal parts of a matrix's memory, those in `part`.
void fetch_part(const MatrixView& view, int64_t rows, int64_t columns, Span part, int64_t whole,
                Lookahead& ahead) {
  if (view.is_transposed) std::swap(rows, columns);
  const int64_t first = rows * part.begin / whole;
  ahead.add_rows(view.data + first * view.stride, rows * part.end / whole - first, view.stride,
                 columns);
}

}  // namespace

int64_t MatrixProduct::BlockPass::scratch_floats(int64_t depth, int64_t width) {
  return group_rows * depth + most_strip_rows * width;
}

MatrixProduct::BlockPass::BlockPass(const MatrixProduct& product, const Operands& operands,
                                    Span rows, const Block& block, const Block& next)
    : product_{product},
      operands_{operands},
      rows_{rows},
      block_{block},
      next_{next},
      finishes_{operands.finish != nullptr && block.depth.end == product.k_} {}

int64_t MatrixProduct::BlockPass::offset_of(int64_t row) const {
  return operands_.first_offset + row * product_.n_ + block_.columns.begin;
}

/// Calls `visit(row, count)` for each stretch of a strip's result that lies in one piece.
template <class Visit>
void MatrixProduct::BlockPass::for_each_run(Span strip, const Visit& visit) const {
  const int64_t columns = block_.columns.size();
  if (columns == product_.n_) return visit(strip.begin, strip.size() * columns);
  for (int64_t row = strip.begin; row < strip.end; ++row) visit(row, columns);
}

void MatrixProduct::BlockPass::multiply(const float* panels, float* scratch) {
  const MatrixView& a = operands_.a;
  const StripKernel& kernel = product_.kernel_;
  const int64_t depth = block_.depth.size();
  const bool packs = needs_packing(a, kernel);
  Strip strip{.depth = depth,
              .columns = block_.columns.size(),
              .a_row = a.is_transposed ? 1 : a.stride,
              .a_step = packs ? most_strip_rows : (a.is_transposed ? a.stride : 1),
              .b = panels,
              .b_step = kernel.panel_width,
              .b_panel = kernel.panel_width * depth,
              .c = scratch + group_rows * product_.block_depth_,
              .c_row = operands_.result != nullptr ? product_.n_ : block_.columns.size(),
              .adds = block_.depth.begin > 0,
              .ahead = &ahead_};
  std::optional<FlushSubnormals> flush;
  for (int64_t row = rows_.begin; row < rows_.end; row += strip.rows) {
    const int64_t remaining = rows_.end - row;
    const MatrixView left = a.from(row, block_.depth.begin);
    strip.rows =
        a.is_transposed ? std::min(most_strip_rows, remaining) : next_strip_rows(remaining);
    strip.a = left.data;
    if (packs) {
      const int64_t in_group = (row - rows_.begin) % group_rows;
      if (in_group == 0) pack_left(left, std::min(group_rows, remaining), depth, scratch);
      strip.a = scratch + in_group * depth;
    }
    if (operands_.result != nullptr) strip.c = operands_.result + offset_of(row);
    look_ahead({row, row + strip.rows});
    if (!flush) flush.emplace();
    kernel.multiply(strip);
    if (!finishes_) continue;
    flush.reset();
    for_each_run({row, row + strip.rows}, [&](int64_t own, int64_t count) {
      (*operands_.finish)(offset_of(own), count, strip.c + (own - row) * strip.c_row);
    });
  }
}

/// What is needed soonest comes first, since a short strip may not get through all.
void MatrixProduct::BlockPass::look_ahead(Span strip) {
  ahead_.clear();
  if (finishes_) {
    for_each_run(strip, [&](int64_t row, int64_t count) {
      operands_.finish->foresee(offset_of(row), count, ahead_);
    });
  }
  const bool has_upcoming = !operands_.upcoming[0].empty();
  // The product before has fetched this one's matrices.
  if (!has_upcoming) fetch_left(strip);
  if (!has_upcoming && operands_.result != nullptr && strip.end < rows_.end) {
    ahead_.add_rows(operands_.result + offset_of(strip.end),
                    std::min(most_strip_rows, rows_.end - strip.end), product_.n_,
                    block_.columns.size());
  }
  if (next_.depth.size() > 0) return fetch_next_block(strip);
  for (size_t i = 0; has_upcoming && i < operands_.upcoming.size(); ++i) {
    const std::span<const float> matrix = operands_.upcoming[i];
    const int64_t each = std::ssize(matrix) / rows_.size();
    ahead_.add(matrix.data() + (strip.begin - rows_.begin) * each, strip.size() * each);
  }
}

void MatrixProduct::BlockPass::fetch_left(Span strip) {
  const MatrixView& a = operands_.a;
  Span unit = strip;
  if (a.is_transposed) {
    unit.begin -= (strip.begin - rows_.begin) % group_rows;
    unit.end = std::min(unit.begin + group_rows, rows_.end);
  }
  const bool is_last = unit.end == rows_.end;
  const int64_t row = is_last ? rows_.begin : unit.end;
  const Span depth = is_last ? next_.depth : block_.depth;
  if (depth.size() == 0) return;
  const int64_t rows = std::min(a.is_transposed ? group_rows : most_strip_rows, rows_.end - row);
  fetch_part(a.from(row, depth.begin), rows, depth.size(),
             {strip.begin - unit.begin, strip.end - unit.begin}, unit.size(), ahead_);
}

void MatrixProduct::BlockPass::fetch_next_block(Span strip) {
  // Any sooner, and it could be gone from the cache again.
  const int64_t lead = std::min(rows_.size(), 24 * most_strip_rows);
  const int64_t start = rows_.end - lead;
  if (!operands_.packs || strip.end <= start) return;
  fetch_part(operands_.b.from(next_.depth.begin, next_.columns.begin), next_.depth.size(),
             next_.columns.size(), {std::max<int64_t>(strip.begin - start, 0), strip.end - start},
             lead, ahead_);
}

}  // namespace actorflow::cpu
