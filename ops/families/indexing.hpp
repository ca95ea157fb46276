// For the families that index and rearrange: following lists of sizes through a graph, and pieces
// of their rules and gradients.
#pragma once

#include "ops/families/family.hpp"

namespace actorflow {

namespace domain {
inline constexpr Domain integer{"integer", is_integer};
}  // namespace domain

/// `NodeView::value`, but a step keeps its kernel when the elements change. So nothing that the
/// kernel uses, such as the shape of an output, may depend on them.
const Tensor* peek(const NodeView& node, size_t input);

/// The elements of an integer scalar or list, each where it is known.
using KnownList = std::vector<std::optional<int64_t>>;
/// Nothing, unless the input could be a size or a list of sizes. It peeks.
std::optional<KnownList> known_list(const NodeView& node, size_t input);
/// An output that holds `list`, if there is one and the shape is a scalar's or a list's.
ValueInfo with_known_list(DType dtype, const Shape& shape, const std::optional<KnownList>& list);

/// With one more axis, which comes to lie at `axis`.
Shape with_axis(const Shape& shape, int64_t axis, int64_t size);
Shape without_axis(const Shape& shape, int64_t axis);
/// Whether the first axes of `shape` may be those of `prefix`.
bool begins_with(const Shape& shape, const Shape& prefix);
/// The axes of `shape` after those of `prefix`. Throws unless it begins with them.
Shape after_prefix(const Shape& shape, const Shape& prefix);
/// An attribute that says how many outputs a node has.
int64_t output_count(const Attrs& attrs, std::string_view name, int64_t least);

/// The elements of an integer output, if they are known now.
std::optional<std::vector<int64_t>> constant_integers(const Output& x);
std::vector<Output> all_upstream(const GradientContext& g);
/// The attributes of the node being differentiated, but for those that are actorflow's own.
Attrs op_attrs(const GradientContext& g);

// An op that copies slices of its input is differentiated by applying it to their positions.

/// 0, 1, 2 and so on, in a tensor of these sizes.
Output positions(const Output& sizes);
/// A tensor of `sizes`, in which each slice is the sum of those of `gradient` that `copied` says
/// came from it. `copied` was made from `positions(leading)`, and `leading` begins `sizes`.
Output sum_to_positions(const Output& gradient, const Output& copied, const Output& leading,
                        const Output& sizes);
/// The dense gradient of `GatherV2` with respect to `params`.
Output ungather(const Output& gradient, const Output& params, const Output& indices,
                const Output& axis, int64_t batch_dims);

}  // namespace actorflow
