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

/// The sizes of `x` as an int32 list; a constant where they are known.
Output shape_of(const Output& x);
/// The number of elements, as int32.
Output size_of(const Output& x);
Output rank_of(const Output& x);
/// `shape` as a constant list, for the ops that take sizes as an input.
Output sizes(Graph graph, const Shape& shape);

/// One size may be `any`, and is then worked out.
Output reshape(const Output& x, const Shape& shape);
Output reshape(const Output& x, const Output& sizes);
Output expand_dims(const Output& x, int64_t axis);
/// Drops these axes, which must have size 1; with none given, all that have.
Output squeeze(const Output& x, const std::vector<int64_t>& axes = {});

Output fill(const Output& sizes, const Output& value);
Output zeros_like(const Output& x);
Output ones_like(const Output& x);
Output broadcast_to(const Output& x, const Output& sizes);
Output range(const Operand& start, const Output& limit, const Operand& step = 1);
/// Adds a last axis of size `depth`: 1 at each index, and 0 elsewhere.
Output one_hot(const Output& indices, int64_t depth, DType dtype = DType::float32);

/// Axis `i` of the result is axis `order[i]` of `x`.
Output transpose(const Output& x, const std::vector<int64_t>& order);
Output concat(const std::vector<Output>& parts, int64_t axis);
/// Joins tensors of one shape along a new axis.
Output stack(const std::vector<Output>& parts, int64_t axis = 0);
/// The size of `axis` must be known.
std::vector<Output> unstack(const Output& x, int64_t axis = 0);
/// A size of `any` reaches to the end of its axis.
Output slice(const Output& x, const std::vector<int64_t>& begin, const std::vector<int64_t>& size);
/// Puts so many zeros before and after each axis.
Output pad(const Output& x, const std::vector<std::pair<int64_t, int64_t>>& paddings);

}  // namespace actorflow
