// Shapes, and moving elements about.
#pragma once

#include <actorflow/graph.hpp>

namespace actorflow {

Output identity(const Output& x, std::string_view name = {});
/// `x`, through which no gradient flows.
Output stop_gradient(const Output& x);
/// A placeholder that is `fallback` unless it is fed.
Output placeholder_with_default(std::string_view name, const Output& fallback, const Shape& shape);
/// A target that runs all of `operations`, of which there must be at least one.
Operation group(const std::vector<Operation>& operations, std::string_view name = {});

/// Fails the step unless `condition`, a scalar, holds. The error quotes the first `summarize`
/// elements of each of `data`.
Operation assert_that(const Output& condition, const std::vector<Output>& data = {},
                      int64_t summarize = 3);
/// `x`, but the step fails with `message` if it, or its gradient, holds a NaN or an infinity.
Output check_numerics(const Output& x, std::string_view message);
/// `x`, known from here on to have this shape. The step fails if it has not.
Output ensure_shape(const Output& x, const Shape& shape);
/// `x`, through which it is an error to differentiate.
Output prevent_gradient(const Output& x);

/// The sizes of `x` as an int32 list; a constant where they are known.
Output shape_of(const Output& x);
std::vector<Output> shapes_of(const std::vector<Output>& xs);
/// The size of one axis, as int32; a constant where it is known.
Output size_along(const Output& x, int64_t axis);
/// The number of elements, as int32.
Output size_of(const Output& x);
Output rank_of(const Output& x);
/// `shape` as a constant list, for the ops that take sizes as an input.
Output sizes(Graph graph, const Shape& shape);
/// The sizes that result from broadcasting two lists of them.
Output broadcast_sizes(const Output& a, const Output& b);

/// One size may be `any`, and is then worked out.
Output reshape(const Output& x, const Shape& shape);
Output reshape(const Output& x, const Output& sizes);
Output expand_dims(const Output& x, int64_t axis);
/// Drops these axes, which must have size 1; with none given, all that have.
Output squeeze(const Output& x, const std::vector<int64_t>& axes = {});
/// The same bytes as another dtype. A smaller one adds a last axis, and a larger one takes it away.
Output bitcast(const Output& x, DType dtype);

Output fill(const Output& sizes, const Output& value);
Output zeros_like(const Output& x);
Output ones_like(const Output& x);
Output broadcast_to(const Output& x, const Output& sizes);
Output range(const Operand& start, const Output& limit, const Operand& step = 1);
/// `count` evenly spaced numbers, both ends included.
Output linspace(const Operand& start, const Output& stop, int64_t count);
/// Adds a last axis of size `depth`: 1 at each index, and 0 elsewhere.
Output one_hot(const Output& indices, int64_t depth, DType dtype = DType::float32);

/// Axis `i` of the result is axis `order[i]` of `x`.
Output transpose(const Output& x, const std::vector<int64_t>& order);
Output concat(const std::vector<Output>& parts, int64_t axis);
/// Joins tensors of one shape along a new axis.
Output stack(const std::vector<Output>& parts, int64_t axis = 0);
/// The size of `axis` must be known.
std::vector<Output> unstack(const Output& x, int64_t axis = 0);
/// Into `count` equal parts.
std::vector<Output> split(const Output& x, int64_t count, int64_t axis = 0);
/// Into parts of these sizes, of which one may be `any`.
std::vector<Output> split_into(const Output& x, const std::vector<int64_t>& sizes,
                               int64_t axis = 0);
/// Repeats all of `x` so many times along each axis.
Output tile(const Output& x, const std::vector<int64_t>& multiples);
Output tile(const Output& x, const Output& multiples);
Output reverse(const Output& x, const std::vector<int64_t>& axes);
/// Reverses the first `lengths[i]` steps of sequence `i`.
Output reverse_sequence(const Output& x, const Output& lengths, int64_t sequence_axis = 1,
                        int64_t batch_axis = 0);
/// Zeroes each matrix but for so many diagonals below and above the main one; -1 keeps them all.
Output band_part(const Output& x, int64_t below, int64_t above);

/// A size of `any` reaches to the end of its axis.
Output slice(const Output& x, const std::vector<int64_t>& begin, const std::vector<int64_t>& size);

/// Python's `begin:end:step`.
struct Interval {
  std::optional<int64_t> begin{};
  std::optional<int64_t> end{};
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};
/// A position, as a number or a scalar output, takes its axis away.
using Subscript = std::variant<int64_t, Output, Interval, NewAxis, Ellipsis>;
/// NumPy's `x[1:, ..., -1]` is `strided_slice(x, {Interval{1}, Ellipsis{}, -1})`.
Output strided_slice(const Output& x, const std::vector<Subscript>& subscripts);

/// How many elements go before and after each axis.
using Paddings = std::vector<std::pair<int64_t, int64_t>>;
/// With zeros.
Output pad(const Output& x, const Paddings& paddings);
Output pad(const Output& x, const Paddings& paddings, const Operand& value);
/// `symmetric` repeats the element at the edge, and `reflect` does not.
enum class Mirror { reflect, symmetric };
Output mirror_pad(const Output& x, const Paddings& paddings, Mirror mode = Mirror::reflect);

/// Replaces `axis` of `params` by the axes of `indices`. The first `batch_dims` axes of both are
/// paired. Along axis 0 the gradient is sparse.
Output gather(const Output& params, const Output& indices, int64_t axis = 0,
              int64_t batch_dims = 0);
/// The last axis of `indices` holds positions along the first axes of `params`.
Output gather_nd(const Output& params, const Output& indices);
/// Zeros of these sizes, with `updates` added where `gather_nd` would read.
Output scatter_nd(const Output& indices, const Output& updates, const Output& sizes);
/// `x`, with `updates` stored or added where `gather_nd` would read. The last store wins.
Output with_updates(const Output& x, const Output& indices, const Output& updates);
Output with_additions(const Output& x, const Output& indices, const Output& updates);
/// `values` at `indices`, which must be in increasing order, and `fallback` elsewhere.
Output sparse_to_dense(const Output& indices, const Output& sizes, const Output& values,
                       const Operand& fallback = 0);
/// Deals the slices of `x` to `count` outputs, as `partitions` numbers them.
std::vector<Output> dynamic_partition(const Output& x, const Output& partitions, int64_t count);
/// Row `indices[i][j]` of the result is `parts[i][j]`. The last wins.
Output dynamic_stitch(const std::vector<Output>& indices, const std::vector<Output>& parts);

/// The int64 coordinates of the elements that are not zero, a row for each.
Output where(const Output& condition);

struct Selection {
  Output values;
  Output indices;
};
/// The values of a list in order of first occurrence, and for each element its place among them.
Selection unique(const Output& x, DType index_dtype = DType::int32);
struct CountedSelection : Selection {
  Output counts;
};
CountedSelection unique_with_counts(const Output& x, DType index_dtype = DType::int32);
/// The elements of the list `x` that are not in `y`, and their positions.
Selection list_difference(const Output& x, const Output& y);
/// The `k` largest along the last axis, in order, and their positions. Earlier ones win ties.
Selection top_k(const Output& x, int64_t k);
/// For each row, whether fewer than `k` of its scores exceed that of its target.
Output in_top_k(const Output& scores, const Output& targets, int64_t k);

}  // namespace actorflow
