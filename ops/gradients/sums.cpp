#include "ops/gradients/sums.hpp"

#include <actorflow/control_flow.hpp>
#include <actorflow/gradients.hpp>

#include "ops/families/family.hpp"

namespace actorflow {
namespace {

/// The sizes of the gradient of `x` or, for a variant, its zero. It is live exactly when `x` is.
Output describe_zero(const Output& x) {
  if (x.dtype() == DType::variant) return zeros_like(x);
  const Shape shape = gradient_type(x).shape;
  if (shape.is_known() && !edge_of(x).node->gives_dead()) return sizes(x.graph(), shape);
  return add_op(x.dtype() == DType::resource ? "VariableShape" : "Shape", {x});
}

bool is_sparse(const Output& gradient) { return sparse_rows_of(gradient).has_value(); }

/// No rows, if `gradient` is dead.
Output sparse_or_none(const Output& gradient, const TensorType& type) {
  Graph graph = gradient.graph();
  const SparseRows rows = *sparse_rows_of(gradient);
  Shape none = type.shape;
  none.set(0, 0);
  // Either of the two may have been computed outside the branch, and so be live without the other.
  const Outputs both = graph.add("IdentityN", {rows.indices, rows.values}).outputs();
  return densify({merge({both[0], graph.constant(Tensor{both[0].dtype(), {0}})}).value,
                  merge({both[1], graph.constant(Tensor{type.dtype, none})}).value},
                 index_scalar(gradient, type.shape[0]));
}

}  // namespace

bool stays_sparse(const Output& x, const Outputs& terms) {
  return gradient_type(x).shape.is_known() && !edge_of(x).node->gives_dead() &&
         std::ranges::all_of(terms, is_sparse);
}

bool carries_gradient(const ValueInfo& info) {
  const bool is_variable = info.resource && info.resource->kind == ResourceInfo::Kind::variable;
  const DType dtype = is_variable ? info.resource->components[0].dtype : info.dtype;
  return is_floating(dtype) || is_complex(dtype) || dtype == DType::variant;
}

TensorType gradient_type(const Output& x) {
  const ValueInfo& info = edge_of(x).info();
  return info.resource ? info.resource->components.at(0) : TensorType{info.dtype, info.shape};
}

Output zero_gradient(const Output& x, const std::function<Output(const Output&)>& relay) {
  Graph graph = x.graph();
  const auto [dtype, shape] = gradient_type(x);
  const bool is_known = shape.is_known() && dtype != DType::variant;
  const Output near = is_known ? sizes(graph, shape) : describe_zero(x);
  const Output description = relay ? relay(near) : near;
  if (dtype == DType::variant) return description;
  return fill(description, graph.constant(Tensor{dtype, {}}));
}

Output sum_of_gradients(const Outputs& terms) {
  if (terms.size() == 1) return terms[0];
  Outputs indices;
  Outputs values;
  if (!std::ranges::all_of(terms, is_sparse)) return add_n(terms);
  for (const Output& term : terms) {
    const Output rows = sparse_rows_of(term)->indices;
    indices.push_back(rows.dtype() == DType::string ? rows : cast(rows, DType::int64));
    values.push_back(sparse_rows_of(term)->values);
  }
  return densify({concat(indices, 0), concat(values, 0)}, terms[0].operation().input(2));
}

Output sum_of_live(const Output& x, const Outputs& terms) {
  if (stays_sparse(x, terms)) {
    Outputs live;
    for (const Output& term : terms) live.push_back(sparse_or_none(term, gradient_type(x)));
    return sum_of_gradients(live);
  }
  Outputs inputs{describe_zero(x)};
  inputs.insert(inputs.end(), terms.begin(), terms.end());
  return add_op("SumOfLive", inputs);
}

Output densify(const SparseRows& rows, const Output& row_count) {
  // Rows that strings name have no dense form, so their node only holds the pair together.
  const char* op = rows.indices.dtype() == DType::string ? "IdentityN" : "UnsortedSegmentSum";
  return add_op(op, {rows.values, rows.indices, row_count}, {{attr::sparse_rows, true}});
}

std::optional<SparseRows> sparse_rows_of(const Output& gradient) {
  const Operation& maker = gradient.operation();
  if (!maker.def().attrs.contains(attr::sparse_rows)) return std::nullopt;
  return SparseRows{maker.input(1), maker.input(0)};
}

}  // namespace actorflow
