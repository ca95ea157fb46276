#include "kernels/cpu/matrix/product.hpp"

#include <cmath>
#include <optional>

#include "kernels/cpu/matrix/block_pass.hpp"
#include "kernels/cpu/matrix/single_row.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace actorflow::cpu {
namespace {

/// A strip's left operand stays in the first cache, and a block of the right one in the second.
constexpr int64_t most_depth = 288;
constexpr int64_t block_floats = 48 * 1024;
constexpr int64_t most_width = 1024;
/// What it costs to pack an element, or to get it from another core's cache, in multiply-adds.
constexpr int64_t fetching_cost = 10;

/// The size of equal parts of `count` that are multiples of `unit`, and about `most` at most.
int64_t even_size(int64_t count, int64_t most, int64_t unit) {
  return rounded_up(parts_of(count, parts_of(count, most)), unit);
}

/// For a strip that does not add, and whose right operand is not packed.
void multiply_by_bands(Strip band, const StripKernel& kernel) {
  for (int64_t left = band.depth; left > 0; left -= rows_at_once, band.adds = true) {
    band.depth = std::min(rows_at_once, left);
    kernel.multiply(band);
    band.a += band.depth * band.a_step;
    band.b += band.depth * band.b_step;
  }
}

}  // namespace

MatrixProduct::MatrixProduct(int64_t m, int64_t k, int64_t n, const StripKernel& kernel)
    : kernel_{kernel},
      m_{m},
      k_{k},
      n_{n},
      block_depth_{std::min(k, even_size(k, most_depth, 4))},
      block_width_{std::min(block_floats / block_depth_, most_width)} {}

MatrixProduct::Cut MatrixProduct::cheapest_cut(int64_t parts) const {
  Cut best{m_, n_, HUGE_VAL};
  for (int64_t down = 1; down <= parts; ++down) {
    const int64_t rows = rounded_up(parts_of(m_, down), 2);
    const int64_t columns = rounded_up(parts_of(n_, parts / down), kernel_.panel_width);
    const auto cost = static_cast<double>(rows * columns + (rows + columns) * fetching_cost);
    // Of equal cuts, that by rows is how the ops before and after are shared out.
    if (cost <= best.cost) best = {rows, columns, cost};
  }
  return best;
}

std::vector<MatrixProduct::Share> MatrixProduct::share_out(int threads) const {
  Cut cut = cheapest_cut(threads);
  // Finer parts let threads even out their speeds, but each packs its own operands.
  const double most_cost = 1.05 * cut.cost;
  constexpr double least_work = 1e6;
  for (int64_t each = 2; each <= 8 && threads > 1; each *= 2) {
    const Cut finer = cheapest_cut(threads * each);
    if (finer.cost * static_cast<double>(each) <= most_cost &&
        finer.cost * static_cast<double>(k_) >= least_work) {
      cut = finer;
    }
  }
  const int64_t height = cut.rows;
  const int64_t width = cut.columns;
  std::vector<Share> shares;
  for (int64_t row = 0; row < m_; row += height) {
    for (int64_t column = 0; column < n_; column += width) {
      shares.push_back({{row, std::min(row + height, m_)}, {column, std::min(column + width, n_)}});
    }
  }
  return shares;
}

void MatrixProduct::multiply(const Operands& operands, const Share& share) const {
  const bool is_flat = m_ == 1 || (m_ <= most_strip_rows && n_ % most_lanes == 0);
  if (is_flat && !operands.b.is_transposed) return multiply_unpacked(operands, share);
  const int64_t width = even_size(share.columns.size(), block_width_, kernel_.panel_width);
  const int64_t panel_floats = block_depth_ * width;
  float* scratch = thread_scratch(panel_floats + BlockPass::scratch_floats(block_depth_, width));
  const auto block_at = [&](int64_t top, int64_t column) {
    if (column >= share.columns.end) return Block{};
    return Block{{top, std::min(top + block_depth_, k_)},
                 {column, std::min(column + width, share.columns.end)}};
  };
  for (Block block = block_at(0, share.columns.begin); block.depth.size() > 0;) {
    const Block next = block.depth.end < k_ ? block_at(block.depth.end, block.columns.begin)
                                            : block_at(0, block.columns.end);
    float* panels = scratch;
    if (operands.packed != nullptr) {
      panels = operands.packed + block.depth.begin * (packed_size() / k_) +
               block.columns.begin * block.depth.size();
    }
    if (operands.packs) {
      pack_panels(operands.b.from(block.depth.begin, block.columns.begin), block.depth.size(),
                  block.columns.size(), kernel_.panel_width, panels);
    }
    BlockPass{*this, operands, share.rows, block, next}.multiply(panels, scratch + panel_floats);
    block = next;
  }
}

/// So few rows use each element of `b` once, and it is read where it lies. Its rows are summed in
/// sections, which can then be taken in either order.
void MatrixProduct::multiply_unpacked(const Operands& operands, const Share& share) const {
  const int64_t section_depth = std::max<int64_t>(rounded_up(parts_of(k_, 8), rows_at_once), 64);
  const int64_t sections = parts_of(k_, section_depth);
  const int64_t rows = share.rows.size();
  const MatrixView& a = operands.a;
  for (int64_t column = share.columns.begin; column < share.columns.end; column += most_width) {
    const int64_t columns = std::min(most_width, share.columns.end - column);
    const int64_t size = rows * columns;
    float* sums = thread_scratch(sections * size);
    Strip strip{.rows = rows,
                .columns = columns,
                .a_row = a.is_transposed ? 1 : a.stride,
                .a_step = a.is_transposed ? a.stride : 1,
                .b_step = operands.b.stride,
                .b_panel = kernel_.panel_width,
                .c_row = columns};
    std::optional<FlushSubnormals> flush{std::in_place};
    for (int64_t turn = 0; turn < sections; ++turn) {
      const int64_t section = operands.goes_backwards ? sections - 1 - turn : turn;
      const int64_t first = section * section_depth;
      strip.c = sums + section * size;
      strip.depth = std::min(section_depth, k_ - first);
      strip.a = a.from(share.rows.begin, first).data;
      strip.b = operands.b.from(first, column).data;
      m_ == 1 ? multiply_single_row(strip) : multiply_by_bands(strip, kernel_);
    }
    flush.reset();
    for (int64_t section = 1; section < sections; ++section) {
      std::transform(sums, sums + size, sums + section * size, sums, std::plus{});
    }
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t offset = operands.first_offset + (share.rows.begin + row) * n_ + column;
      if (operands.result != nullptr)
        std::copy_n(sums + row * columns, columns, operands.result + offset);
      if (operands.finish != nullptr) (*operands.finish)(offset, columns, sums + row * columns);
    }
  }
}

}  // namespace actorflow::cpu
