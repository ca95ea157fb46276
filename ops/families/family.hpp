// What the op families share. A family's file holds the shape rules, gradients, definitions and
// builders of its ops.
#pragma once

#include <actorflow/op_registry.hpp>
#include <actorflow/ops.hpp>

#include "schema/fail.hpp"

namespace actorflow {

/// The dtypes that an op takes.
struct Domain {
  std::string_view name;
  bool (*contains)(DType);
};

namespace domain {
inline constexpr Domain all{"tensor", [](DType d) { return size_of(d) > 0; }};
inline constexpr Domain boolean{"bool", [](DType d) { return d == DType::boolean; }};
inline constexpr Domain floating{"floating-point", is_floating};
inline constexpr Domain inexact{"floating-point or complex",
                                [](DType d) { return is_floating(d) || is_complex(d); }};
inline constexpr Domain real{"integer or floating-point",
                             [](DType d) { return is_floating(d) || is_integer(d); }};
inline constexpr Domain numeric{
    "numeric", [](DType d) { return is_floating(d) || is_integer(d) || is_complex(d); }};
inline constexpr Domain plain{"numeric or bool",
                              [](DType d) { return d != DType::string && size_of(d) > 0; }};
inline constexpr Domain index{"int32 or int64",
                              [](DType d) { return d == DType::int32 || d == DType::int64; }};
}  // namespace domain

/// Returns `dtype`, or throws if it is outside `domain`.
DType require_dtype(DType dtype, Domain domain);
/// The one dtype of the inputs from `first` up to `last`, or to the end.
DType common_dtype(const NodeView& node, Domain domain, size_t first = 0, size_t last = SIZE_MAX);
/// The one shape of those inputs.
Shape common_shape(const NodeView& node, size_t first = 0, size_t last = SIZE_MAX);
/// The input's shape, which must have this rank.
Shape with_rank(const NodeView& node, size_t input, int rank);
/// Throws if the two cannot be equal.
Shape merge_shapes(const Shape& a, const Shape& b);
Shape broadcast_shapes(const Shape& a, const Shape& b);
/// `NodeView::sizes`, for an input in which -1 has no meaning.
Shape exact_sizes(const NodeView& node, size_t input);
/// `any` if either is. Throws on overflow.
int64_t add_sizes(int64_t a, int64_t b);

/// For ops whose inputs and output all have one dtype and shape.
ShapeRule same_as_inputs(Domain domain);

/// The handle that a node declares.
ValueInfo declare_resource(const NodeDef& def, ResourceInfo::Kind kind,
                           std::vector<TensorType> components);

/// Adds a node to the graph of its first input, and returns its first output.
Output add_op(std::string_view op, const std::vector<Output>& inputs, Attrs attrs = {});
/// An int64 tensor as int32, if that can hold its values.
Tensor narrowed(const Tensor& wide);
/// Narrowed constants in the graph of `beside`.
Output index_list(const Output& beside, const std::vector<int64_t>& values);
Output index_scalar(const Output& beside, int64_t value);

/// Sums `gradient` over the axes along which `operand` was broadcast.
Output unbroadcast(const Output& gradient, const Output& operand);

}  // namespace actorflow
