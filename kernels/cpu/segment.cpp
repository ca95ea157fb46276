#include <cmath>

#include "kernels/cpu/rows.hpp"
#include "kernels/cpu/wide_types.hpp"

namespace actorflow::cpu {
namespace {

/// What a segment's sum is divided by.
enum class Divisor { none, count, root_of_count };

/// The number of segments that sorted ids name.
int64_t sorted_segment_count(const IndexInput& input) {
  const RowNumbers ids = input.below(INT64_MAX, "segment id");
  const auto unsorted = std::is_sorted_until(ids.begin(), ids.end());
  require(unsorted == ids.end(), "the segment ids must be sorted, but fall at position {}",
          unsorted - ids.begin());
  return ids.empty() ? 0 : ids.back() + 1;
}

Shape with_rows(Shape shape, int64_t rows) {
  shape.set(0, rows);
  return shape;
}

/// How many of `ids` name each row of `segments`.
IndexList member_counts(KernelContext& c, RowNumbers ids, const Tensor& segments) {
  IndexList counts{c, segments.shape()[0]};
  std::ranges::fill(counts.all(), 0);
  for (const int64_t id : ids) ++counts[id];
  return counts;
}

void divide(KernelContext& c, Divisor divisor, RowNumbers ids, Tensor& segments) {
  if (divisor == Divisor::none || segments.size() == 0) return;
  const IndexList counts = member_counts(c, ids, segments);
  const int64_t width = segments.size() / segments.shape()[0];
  dispatch(wide_number_types, segments.dtype(), [&]<class T>() {
    T* row = segments.mutable_values<T>().data();
    for (const int64_t count : counts.all()) {
      const auto exact = static_cast<double>(std::max<int64_t>(count, 1));
      const auto by = static_cast<T>(divisor == Divisor::count ? exact : std::sqrt(exact));
      for (int64_t i = 0; i < width; ++i) *row++ /= by;
    }
  });
}

/// The number that changes no other in this fold.
Tensor identity_of(Fold fold, DType dtype) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array identities{0.0, 1.0, -infinity, infinity};
  return Tensor::scalar(identities[static_cast<size_t>(fold)]).cast(dtype);
}

/// Like `identity_of`, but finite.
Tensor unsorted_start(Fold fold, DType dtype) {
  if (!is_floating(dtype) || fold == Fold::sum || fold == Fold::product) {
    return identity_of(fold, dtype);
  }
  static const std::map<DType, double> highest{
      {DType::float16, 0x1.ffcp15},
      {DType::bfloat16, 0x1.fep127},
      {DType::float32, std::numeric_limits<float>::max()},
      {DType::float64, std::numeric_limits<double>::max()}};
  return Tensor::scalar(fold == Fold::max ? -highest.at(dtype) : highest.at(dtype)).cast(dtype);
}

void clear_empty_segments(KernelContext& c, RowNumbers ids, Tensor& segments) {
  if (segments.size() == 0) return;
  const IndexList rows = member_counts(c, ids, segments);
  for (int64_t row = 0; row < segments.shape()[0]; ++row) rows[row] = rows[row] > 0 ? row : -1;
  segments =
      gather_rows(c, segments, RowLayout::along(segments.shape(), 0), rows.all(), segments.shape());
}

KernelFactory sorted(Fold fold, Divisor divisor = Divisor::none) {
  const auto factory = [=](const KernelSetup& setup) {
    return [=, start = identity_of(fold, setup.dtype(0))](KernelContext& c) {
      const IndexInput ids{c, 1};
      Tensor result = filled(c, with_rows(c.input(0).shape(), sorted_segment_count(ids)), start);
      fold_rows(c, fold, c.input(0), ids.all(), result);
      divide(c, divisor, ids.all(), result);
      if (fold == Fold::max || fold == Fold::min) clear_empty_segments(c, ids.all(), result);
      c.set_output(0, std::move(result));
    };
  };
  return widened(factory, widen_small);
}

KernelFactory unsorted(Fold fold) {
  return [fold](const KernelSetup& setup) {
    const Tensor start = unsorted_start(fold, setup.dtype(0)).cast(widen_small(setup.dtype(0)));
    const auto kernel = [fold, start, shape = setup.outputs()[0].shape](KernelContext& c) {
      const IndexInput ids{c, 1};
      for (const int64_t id : ids.all()) {
        require(id < shape[0], "the segment id {} is not in [0, {})", id, shape[0]);
      }
      Tensor result = filled(c, shape, start);
      fold_rows(c, fold, c.input(0), ids.all(), result);
      c.set_output(0, std::move(result));
    };
    return widened([&](const KernelSetup&) { return kernel; }, widen_small)(setup);
  };
}

/// A tensor of `count` rows, to whose row `targets[i]` row `sources[i]` of `x` has been added.
Tensor sum_of_rows(KernelContext& c, const Tensor& x, RowNumbers sources, RowNumbers targets,
                   int64_t count) {
  const Tensor taken = gather_rows(c, x, RowLayout::along(x.shape(), 0), sources,
                                   with_rows(x.shape(), std::ssize(sources)));
  Tensor result = zeros(c, x.dtype(), with_rows(x.shape(), count));
  fold_rows(c, Fold::sum, taken, targets, result);
  return result;
}

KernelFactory sparse(Divisor divisor) {
  const auto factory = [divisor](const KernelSetup& setup) {
    return [divisor, given = setup.outputs()[0].shape[0]](KernelContext& c) {
      const Tensor& x = c.input(0);
      const IndexInput indices{c, 1};
      const IndexInput ids{c, 2};
      const int64_t named = sorted_segment_count(ids);
      const int64_t count = given == any ? named : given;
      Tensor result =
          sum_of_rows(c, x, indices.below(x.shape()[0]), ids.below(count, "segment id"), count);
      divide(c, divisor, ids.all(), result);
      c.set_output(0, std::move(result));
    };
  };
  return widened(factory, widen_small);
}

KernelFactory sparse_gradient(Divisor divisor) {
  const auto factory = [divisor](const KernelSetup& setup) {
    return [divisor, count = setup.outputs()[0].shape[0]](KernelContext& c) {
      const IndexInput indices{c, 1};
      const IndexInput input{c, 2};
      Tensor shares = writable(c, c.take_input(0));
      const RowNumbers ids = input.below(shares.shape()[0], "segment id");
      divide(c, divisor, ids, shares);
      c.set_output(0, sum_of_rows(c, shares, ids, indices.below(count), count));
    };
  };
  return widened(factory, widen_small);
}

}  // namespace

std::vector<KernelDef> segment_kernels() {
  std::vector<KernelDef> kernels{
      {"SegmentMax", sorted(Fold::max)},
      {"SegmentMean", sorted(Fold::sum, Divisor::count)},
      {"SegmentMin", sorted(Fold::min)},
      {"SegmentProd", sorted(Fold::product)},
      {"SegmentSum", sorted(Fold::sum)},
      {"UnsortedSegmentMax", unsorted(Fold::max)},
      {"UnsortedSegmentMin", unsorted(Fold::min)},
      {"UnsortedSegmentProd", unsorted(Fold::product)},
      {"UnsortedSegmentSum", unsorted(Fold::sum)},
  };
  const auto add_sparse = [&](const std::string& name, Divisor divisor) {
    kernels.push_back({name, sparse(divisor)});
    kernels.push_back({name + "WithNumSegments", sparse(divisor)});
    kernels.push_back({name + "Grad", sparse_gradient(divisor)});
  };
  add_sparse("SparseSegmentSum", Divisor::none);
  add_sparse("SparseSegmentMean", Divisor::count);
  add_sparse("SparseSegmentSqrtN", Divisor::root_of_count);
  return kernels;
}

}  // namespace actorflow::cpu
