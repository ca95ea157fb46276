#include "kernels/cpu/sparse_product.hpp"

#include <bit>
#include <numeric>

#include "kernels/cpu/matrix/sparse_rows.hpp"
#include "kernels/cpu/matrix/vectors.hpp"

namespace actorflow::cpu {
namespace {

/// The most that share the packing of a panel. Their sums stay in the second cache.
constexpr int64_t most_rows = 512;

MatrixView turned(const MatrixView& view) { return {view.data, view.stride, !view.is_transposed}; }

/// `to[column * width + row] = from[row * stride + column]`.
void transpose(const float* from, int64_t stride, int64_t rows, int64_t columns, float* to,
               int64_t width) {
  pack_transposed_panel({from, stride, true}, columns, rows, width, to);
}

/// Of some runs of elements, spread over all of a dense array.
double share_of_nonzeros(const float* elements, int64_t count) {
  constexpr int64_t runs = 16;
  // The odd step keeps the runs from all falling on the same columns.
  const int64_t step = (count - sparse_depth) / runs / 97 * 97 + 1;
  int nonzeros = 0;
  for (int64_t run = 0; run < runs; ++run)
    nonzeros += std::popcount(nonzero_bits(elements + run * step, sparse_depth));
  return static_cast<double>(nonzeros) / (runs * sparse_depth);
}

/// [rows, depth] with the zeros, times [depth, columns]. For zeros on the right, it is the
/// transpose of the product that is wanted.
class SparseProduct {
 public:
  SparseProduct(KernelContext& c, const Product& p, bool zeros_on_right)
      : rows_{zeros_on_right ? p.n : p.m},
        depth_{p.k},
        columns_{zeros_on_right ? p.m : p.n},
        is_turned_{zeros_on_right},
        sparse_{p.left(c)},
        dense_{p.right(c)} {
    if (is_turned_) sparse_ = turned(std::exchange(dense_, turned(sparse_)));
  }

  /// As a share of the dense product's time. The weights are measured.
  double cost() const {
    constexpr int64_t fewest = 64;
    if (rows_ < fewest || columns_ < fewest) return 1;
    const double packing = 16.0 / static_cast<double>(std::min(rows_, most_rows));
    const double turning = (sparse_.is_transposed ? 16.0 / static_cast<double>(columns_) : 0) +
                           (is_turned_ ? 16.0 / static_cast<double>(depth_) : 0);
    const double finding = panel_.lanes > native_lanes ? 32.0 / static_cast<double>(columns_) : 0;
    return 0.15 + 1.2 * share_of_nonzeros(sparse_.data, rows_ * depth_) + packing + turning +
           finding;
  }

  void multiply(KernelContext& c, int threads, float* result) {
    Tensor bits = c.temporary(DType::uint64, {slabs(), rows_});
    Tensor upright =
        c.temporary(DType::float32, {sparse_.is_transposed ? slabs() : 0, rows_, sparse_depth});
    bits_ = bits.mutable_values<uint64_t>().data();
    upright_ = upright.mutable_values<float>().data();
    constexpr int64_t band = 64;
    c.parallel_for(parts_of(rows_, band), band * depth_, [&](int64_t begin, int64_t end) {
      find_nonzeros({begin * band, std::min(end * band, rows_)});
    });

    int64_t panels = parts_of(columns_, panel_.most_width);
    if (columns_ >= rounded_up(panels, threads) * 64) panels = rounded_up(panels, threads);
    const int64_t width = rounded_up(parts_of(columns_, panels), panel_.lanes);
    panels = parts_of(columns_, width);
    // Where it costs little, threads take the rows that they have in the ops before and after.
    const bool goes_by_rows = !is_turned_ && rows_ >= std::max(columns_, threads * most_rows / 2);
    const int64_t bands =
        rounded_up(parts_of(rows_, most_rows),
                   goes_by_rows ? threads : threads / std::gcd<int64_t>(threads, panels));
    const int64_t height = rounded_up(parts_of(rows_, bands), native_lanes);
    share_balanced(c, parts_of(rows_, height) * panels, threads, [&](int64_t i) {
      const int64_t row = i / panels * height;
      const int64_t column = i % panels * width;
      multiply_panel({row, std::min(row + height, rows_)},
                     {column, std::min(column + width, columns_)}, result);
    });
  }

 private:
  int64_t slabs() const { return parts_of(depth_, sparse_depth); }
  int64_t depth_of(int64_t slab) const {
    return std::min(sparse_depth, depth_ - slab * sparse_depth);
  }

  /// With each row's elements side by side.
  MatrixView slab_from(int64_t slab, int64_t row) const {
    if (!sparse_.is_transposed) return sparse_.from(row, slab * sparse_depth);
    return {upright_ + (slab * rows_ + row) * sparse_depth, sparse_depth, false};
  }

  void find_nonzeros(Span rows) const {
    for (int64_t slab = 0; slab < slabs(); ++slab) {
      const MatrixView left = slab_from(slab, rows.begin);
      if (sparse_.is_transposed) {
        transpose(sparse_.from(rows.begin, slab * sparse_depth).data, sparse_.stride,
                  depth_of(slab), rows.size(), const_cast<float*>(left.data), sparse_depth);
      }
      for (int64_t row = 0; row < rows.size(); ++row)
        bits_[slab * rows_ + rows.begin + row] =
            nonzero_bits(left.data + row * left.stride, depth_of(slab));
    }
  }

  void pack(int64_t slab, Span columns, int64_t width, float* panel) const {
    const MatrixView from = dense_.from(slab * sparse_depth, columns.begin);
    if (width > columns.size()) std::fill_n(panel, sparse_depth * width, 0.0F);
    if (from.is_transposed)
      return transpose(from.data, from.stride, columns.size(), depth_of(slab), panel, width);
    for (int64_t step = 0; step < depth_of(slab); ++step)
      std::copy_n(from.data + step * from.stride, columns.size(), panel + step * width);
  }

  void fetch_dense(int64_t slab, Span columns, Lookahead& ahead) const {
    const MatrixView from = dense_.from(slab * sparse_depth, columns.begin);
    const auto [lines, length] = from.is_transposed ? std::pair{columns.size(), depth_of(slab)}
                                                    : std::pair{depth_of(slab), columns.size()};
    if (length > 0) ahead.add_rows(from.data, lines, from.stride, length);
  }

  void multiply_panel(Span rows, Span columns, float* result) const {
    const int64_t width = rounded_up(columns.size(), panel_.lanes);
    float* panel = thread_scratch((sparse_depth + rows.size()) * width);
    float* sums = panel + sparse_depth * width;
    float* corner = result + (is_turned_ ? columns.begin * rows_ + rows.begin
                                         : rows.begin * columns_ + columns.begin);
    Lookahead ahead;
    const bool ends_in_place = !is_turned_ && width == columns.size();
    for (int64_t slab = 0; slab < slabs(); ++slab) {
      pack(slab, columns, width, panel);
      ahead.clear();
      if (slab + 1 < slabs()) {
        fetch_dense(slab + 1, columns, ahead);
      } else {
        fetch_dense(0, {columns.end, std::min(columns.end + width, columns_)}, ahead);
        if (is_turned_) ahead.add_rows(corner, columns.size(), rows_, rows.size());
      }
      const MatrixView left = slab_from(slab, rows.begin);
      const uint64_t all = ~uint64_t{0} >> (sparse_depth - depth_of(slab));
      const bool gives_result = ends_in_place && slab + 1 == slabs();
      multiply_sparse_rows({rows.size(), left.data, left.stride, bits_ + slab * rows_ + rows.begin,
                            are_finite(panel, depth_of(slab) * width) ? 0 : all, panel, width,
                            slab > 0 ? sums : nullptr, gives_result ? corner : sums,
                            gives_result ? columns_ : width, &ahead});
    }
    if (is_turned_) return transpose(sums, width, rows.size(), columns.size(), corner, rows_);
    for (int64_t row = 0; row < rows.size() && !ends_in_place; ++row)
      std::copy_n(sums + row * width, columns.size(), corner + row * columns_);
  }

  SparsePanel panel_ = SparsePanel::of_this_processor();
  int64_t rows_;
  int64_t depth_;
  int64_t columns_;
  bool is_turned_;
  MatrixView sparse_;
  MatrixView dense_;
  /// By slab of the depth, and then by row.
  uint64_t* bits_ = nullptr;
  float* upright_ = nullptr;
};

}  // namespace

bool may_skip_zeros(const Product& p) {
  // Each sum is one chain, whose rounding error grows with its length.
  constexpr int64_t deepest = 4096;
  return native_lanes == 8 && std::min({p.m, p.k, p.n}) >= sparse_depth && p.k <= deepest;
}

bool multiply_skipping_zeros(KernelContext& c, const Product& product, int threads, float* result,
                             const Finisher* finish) {
  std::array ways{SparseProduct{c, product, false}, SparseProduct{c, product, true}};
  const std::array costs{ways[0].cost(), ways[1].cost()};
  const size_t best = costs[1] < costs[0] ? 1 : 0;
  if (costs[best] >= 1) return false;
  Tensor space;
  if (result == nullptr) {
    space = c.temporary(DType::float32, {product.m, product.n});
    result = space.mutable_values<float>().data();
  }
  ways[best].multiply(c, threads, result);
  finish_whole(c, result, product.m * product.n, finish);
  return true;
}

}  // namespace actorflow::cpu
