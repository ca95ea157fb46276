// Ops that reduce the rows of a tensor in groups, which ids name.
#include <actorflow/gradients.hpp>

#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

/// The number of rows that an input asks for.
int64_t row_count(const ShapeContext& c, size_t input) {
  const auto count = c.integer(input);
  require(count.value_or(0) >= 0, "the number of segments cannot be negative");
  return count.value_or(any);
}

/// For sorted ids, or with a third input for unsorted ones.
ShapeRule segments(Domain domain) {
  return [domain](ShapeContext& c) {
    require_dtype(c.dtype(1), domain::integer);
    const bool sorted = c.input_count() == 2;
    const Shape row = after_prefix(c.shape(0), sorted ? with_rank(c, 1, 1) : c.shape(1));
    c.output(require_dtype(c.dtype(0), domain),
             Shape{sorted ? any : row_count(c, 2)}.followed_by(row));
  };
}

/// Moves tensors between the shape of a node's data and that of its result.
class Segments {
 public:
  explicit Segments(const GradientContext& g)
      : ids_{g.input(1)}, count_{g.input_count() == 3 ? g.input(2) : Output{}} {}

  Output sum(const Output& x) const {
    return count_ ? unsorted_segment_sum(x, ids_, count_) : segment_sum(x, ids_);
  }
  Output product(const Output& x) const {
    return count_ ? unsorted_segment_product(x, ids_, count_) : segment_product(x, ids_);
  }
  /// Gives each row that of its segment, and zeros if it has none.
  Output spread(const Output& y) const {
    if (!count_) return gather(y, ids_);
    return add_op("GatherNd", {y, expand_dims(ids_, -1)},
                  {{"bad_indices_policy", std::string{"IGNORE"}}});
  }

 private:
  Output ids_;
  Output count_;
};

void sum_gradient(GradientContext& g) {
  g.set(0, [&] { return Segments{g}.spread(g.upstream()); });
}

void mean_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Segments segments{g};
    return segments.spread(divide_no_nan(g.upstream(), segments.sum(ones_like(g.input(0)))));
  });
}

/// Ties share the gradient equally.
void extreme_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Segments segments{g};
    const Output x = g.input(0);
    const Output chosen = cast(equal(x, segments.spread(g.output())), x.dtype());
    return chosen * segments.spread(divide_no_nan(g.upstream(), segments.sum(chosen)));
  });
}

/// The product of a segment's other elements is zero if one of them is.
void product_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Segments segments{g};
    const Output x = g.input(0);
    const Output is_zero = equal(x, 0);
    const Output factors = select(is_zero, 1, x);
    const Output zeros = cast(is_zero, x.dtype());
    const Output slopes = segments.spread(g.upstream() * segments.product(factors)) / factors;
    return select(equal(segments.spread(segments.sum(zeros)), zeros), slopes, 0);
  });
}

/// Of data, indices, segment ids and perhaps the number of rows in the result.
ShapeRule sparse_segments(Domain domain) {
  return [domain](ShapeContext& c) {
    require_dtype(c.dtype(1), domain::index);
    require_dtype(c.dtype(2), domain::index);
    merge_shapes(with_rank(c, 1, 1), with_rank(c, 2, 1));
    const int64_t rows = c.input_count() == 4 ? row_count(c, 3) : any;
    c.output(require_dtype(c.dtype(0), domain),
             Shape{rows}.followed_by(after_prefix(c.shape(0), {any})));
  };
}

/// A sparse segment op, its form with a number of segments, and its transpose.
void add_sparse_ops(std::vector<OpDef>& ops, const std::string& name, Domain domain) {
  const auto gradient = [name](GradientContext& g) {
    g.set(0, [&] {
      const Output count = size_of(g.input(1));
      const Output rows = add_op(name + "Grad", {g.upstream(), range(0, count), g.input(2), count});
      return densify({g.input(1), rows}, size_along(g.input(0), 0));
    });
  };
  const auto transposed_gradient = [name](GradientContext& g) {
    g.set(0, [&] {
      return add_op(name + "WithNumSegments",
                    {g.upstream(), g.input(1), g.input(2), size_along(g.input(0), 0)});
    });
  };
  ops.push_back({name, 3, sparse_segments(domain), gradient});
  ops.push_back({name + "WithNumSegments", 4, sparse_segments(domain), gradient});
  ops.push_back({name + "Grad", 4, sparse_segments(domain), transposed_gradient});
}

Output unsorted(std::string_view op, const Output& x, const Output& ids, const Operand& count) {
  const Output rows = count.output() ? count.output() : count.like(index_scalar(x, 0));
  return add_op(op, {x, ids, rows});
}

}  // namespace

std::vector<OpDef> segment_ops() {
  std::vector<OpDef> ops{
      {"SegmentMax", 2, segments(domain::real), extreme_gradient},
      {"SegmentMean", 2, segments(domain::numeric), mean_gradient},
      {"SegmentMin", 2, segments(domain::real), extreme_gradient},
      {"SegmentProd", 2, segments(domain::numeric), product_gradient},
      {"SegmentSum", 2, segments(domain::numeric), sum_gradient},
      {"UnsortedSegmentMax", 3, segments(domain::real), extreme_gradient},
      {"UnsortedSegmentMin", 3, segments(domain::real), extreme_gradient},
      {"UnsortedSegmentProd", 3, segments(domain::numeric), product_gradient},
      {"UnsortedSegmentSum", 3, segments(domain::numeric), sum_gradient},
  };
  add_sparse_ops(ops, "SparseSegmentSum", domain::real);
  add_sparse_ops(ops, "SparseSegmentMean", domain::floating);
  add_sparse_ops(ops, "SparseSegmentSqrtN", domain::floating);
  return ops;
}

Output segment_sum(const Output& x, const Output& ids) { return add_op("SegmentSum", {x, ids}); }
Output segment_mean(const Output& x, const Output& ids) { return add_op("SegmentMean", {x, ids}); }
Output segment_max(const Output& x, const Output& ids) { return add_op("SegmentMax", {x, ids}); }
Output segment_min(const Output& x, const Output& ids) { return add_op("SegmentMin", {x, ids}); }
Output segment_product(const Output& x, const Output& ids) {
  return add_op("SegmentProd", {x, ids});
}

Output sparse_segment_sum(const Output& x, const Output& indices, const Output& ids) {
  return add_op("SparseSegmentSum", {x, indices, ids});
}
Output sparse_segment_mean(const Output& x, const Output& indices, const Output& ids) {
  return add_op("SparseSegmentMean", {x, indices, ids});
}
Output sparse_segment_sqrt_n(const Output& x, const Output& indices, const Output& ids) {
  return add_op("SparseSegmentSqrtN", {x, indices, ids});
}

Output unsorted_segment_sum(const Output& x, const Output& ids, const Operand& count) {
  return unsorted("UnsortedSegmentSum", x, ids, count);
}
Output unsorted_segment_max(const Output& x, const Output& ids, const Operand& count) {
  return unsorted("UnsortedSegmentMax", x, ids, count);
}
Output unsorted_segment_min(const Output& x, const Output& ids, const Operand& count) {
  return unsorted("UnsortedSegmentMin", x, ids, count);
}
Output unsorted_segment_product(const Output& x, const Output& ids, const Operand& count) {
  return unsorted("UnsortedSegmentProd", x, ids, count);
}

}  // namespace actorflow
