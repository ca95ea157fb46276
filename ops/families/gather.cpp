// Ops that read or write slices at positions that a tensor gives.
#include <actorflow/gradients.hpp>

#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

int64_t batch_dims_of(const Attrs& attrs) { return attrs.get_or<int64_t>("batch_dims", 0); }

std::optional<KnownList> gathered_list(const ShapeContext& c) {
  const auto list = known_list(c, 0);
  auto taken = known_list(c, 1);
  if (!list || !taken) return std::nullopt;
  for (auto& entry : *taken) {
    const bool inside = entry && *entry >= 0 && *entry < std::ssize(*list);
    entry = inside ? (*list)[*entry] : std::nullopt;
  }
  return taken;
}

void gather_shape(ShapeContext& c) {
  require_dtype(c.dtype(1), domain::integer);
  const Shape& params = c.shape(0);
  const Shape& indices = c.shape(1);
  const auto given = c.input_count() == 3 ? c.integer(2) : 0;
  if (!given || !params.has_rank() || !indices.has_rank()) {
    return c.output(c.dtype(0), Shape::unknown());
  }
  const int axis = params.index_of(*given);
  int64_t batch = batch_dims_of(c.attrs());
  if (batch < 0) batch += indices.rank();
  require(batch >= 0 && batch <= indices.rank() && batch <= axis,
          "cannot gather along axis {} of {} by indices {} with {} batch axes", axis, params,
          indices, batch_dims_of(c.attrs()));
  const int paired = static_cast<int>(batch);
  const Shape shape = merge_shapes(params.slice(0, paired), indices.slice(0, paired))
                          .followed_by(params.slice(paired, axis))
                          .followed_by(indices.slice(paired, indices.rank()))
                          .followed_by(params.slice(axis + 1, params.rank()));
  c.output(with_known_list(c.dtype(0), shape, gathered_list(c)));
}

/// The sparse gradient of taking the rows `indices` of `params`.
Output rows_gradient(const Output& gradient, const Output& params, const Output& indices) {
  SparseRows rows{domain::index.contains(indices.dtype()) ? indices : cast(indices, DType::int64),
                  gradient};
  if (indices.shape().rank() != 1) {
    rows.indices = reshape(rows.indices, {any});
    const Output row = strided_slice(shape_of(params), {Interval{1}});
    rows.values = reshape(gradient, concat({cast(shape_of(rows.indices), row.dtype()), row}, 0));
  }
  return densify(rows, size_along(params, 0));
}

void gather_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output params = g.input(0);
    const auto axis = g.input_count() == 3 ? constant_integers(g.input(2)) : Axes{0};
    const int rank = params.shape().rank();
    if (axis && (axis->front() == 0 || (rank > 0 && axis->front() == -rank))) {
      return rows_gradient(g.upstream(), params, g.input(1));
    }
    return ungather(g.upstream(), params, g.input(1), g.input(2), batch_dims_of(g.attrs()));
  });
}

/// The shape of the slices of `whole` that an input of coordinates names.
Shape addressed(const ShapeContext& c, const Shape& whole, size_t input) {
  require_dtype(c.dtype(input), domain::integer);
  const auto policy = c.attrs().get_or<std::string>("bad_indices_policy", "");
  require(policy.empty() || policy == "DEFAULT" || policy == "ERROR" || policy == "IGNORE",
          "bad_indices_policy must be DEFAULT, ERROR or IGNORE, not {}", policy);
  const Shape& indices = c.shape(input);
  require(indices.rank() != 0, "the indices need a last axis for their coordinates");
  const int64_t depth = indices[-1];
  if (depth == any || !whole.has_rank()) return Shape::unknown();
  require(depth <= whole.rank(), "{} coordinates are too many for the shape {}", depth, whole);
  return without_axis(indices, -1).followed_by(whole.slice(static_cast<int>(depth), whole.rank()));
}

void require_updates(const ShapeContext& c, const Shape& whole, size_t indices) {
  const Shape slices = addressed(c, whole, indices);
  require(slices.is_compatible_with(c.shape(indices + 1)),
          "for indices {} into {}, the updates must have shape {}, not {}", c.shape(indices), whole,
          slices, c.shape(indices + 1));
}

/// What a gradient's node must do with the indices that this one was given.
Attrs index_policy(const GradientContext& g) {
  const auto* policy = g.attrs().find<std::string>("bad_indices_policy");
  if (policy == nullptr || *policy != "IGNORE") return {};
  return {{"bad_indices_policy", *policy}};
}

void gather_nd_shape(ShapeContext& c) { c.output(c.dtype(0), addressed(c, c.shape(0), 1)); }

void gather_nd_gradient(GradientContext& g) {
  g.set(0, [&] {
    const Output indices = g.input(1);
    const Attrs policy = index_policy(g);
    if (indices.shape()[-1] == 1 && policy == Attrs{}) {
      return rows_gradient(g.upstream(), g.input(0), squeeze(indices, {-1}));
    }
    const Output sizes = cast(shape_of(g.input(0)), DType::int64);
    return add_op("ScatterNd", {indices, g.upstream(), sizes}, policy);
  });
}

void scatter_nd_shape(ShapeContext& c) {
  const Shape whole = exact_sizes(c, 2);
  require_updates(c, whole, 0);
  c.output(require_dtype(c.dtype(1), domain::plain), whole);
}

void scatter_nd_gradient(GradientContext& g) {
  g.set(1, [&] { return add_op("GatherNd", {g.upstream(), g.input(0)}, index_policy(g)); });
}

ShapeRule tensor_scatter(Domain domain) {
  return [domain](ShapeContext& c) {
    require(c.dtype(2) == c.dtype(0), "cannot update {} with {}", c.dtype(0), c.dtype(2));
    require_updates(c, c.shape(0), 1);
    c.output(require_dtype(c.dtype(0), domain), c.shape(0));
  };
}

Output at_updates(const GradientContext& g) {
  return add_op("GatherNd", {g.upstream(), g.input(1)}, index_policy(g));
}

void scatter_update_gradient(GradientContext& g) {
  g.set(0, [&] {
    return add_op("TensorScatterUpdate", {g.upstream(), g.input(1), zeros_like(g.input(2))},
                  index_policy(g));
  });
  g.set(2, [&] { return at_updates(g); });
}

void scatter_add_gradient(GradientContext& g) {
  g.set(0, [&] { return g.upstream(); });
  g.set(2, [&] { return at_updates(g); });
}

void sparse_to_dense_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::index);
  with_rank(c, 1, 1);
  with_rank(c, 3, 0);
  const Shape whole = exact_sizes(c, 1);
  const Shape& indices = c.shape(0);
  require(indices.rank() <= 2, "the indices must be a scalar, a list or a matrix, not {}", indices);
  if (indices.has_rank()) {
    const int64_t count = indices.rank() > 0 ? indices[0] : 1;
    const int64_t depth = indices.rank() > 1 ? indices[1] : 1;
    require(c.shape(1).is_compatible_with({depth}), "indices {} do not address the shape {}",
            indices, whole);
    require(c.shape(2).rank() == 0 || c.shape(2).is_compatible_with({count}),
            "indices {} need one value, or one each, not {}", indices, c.shape(2));
  }
  c.output(common_dtype(c, domain::all, 2), whole);
}

void sparse_to_dense_gradient(GradientContext& g) {
  const Output rows = stack({index_scalar(g.input(0), any), size_of(g.input(1))});
  const Output taken = gather_nd(g.upstream(), reshape(g.input(0), rows));
  g.set(2, [&] { return unbroadcast(taken, g.input(2)); });
  g.set(3, [&] { return sum(g.upstream()) - sum(taken); });
}

void partition_shape(ShapeContext& c) {
  require_dtype(c.dtype(1), domain::index);
  const Shape part = Shape{any}.followed_by(after_prefix(c.shape(0), c.shape(1)));
  const int64_t count = output_count(c.attrs(), "num_partitions", 1);
  for (int64_t i = 0; i < count; ++i) c.output(c.dtype(0), part);
}

void partition_gradient(GradientContext& g) {
  g.set(0, [&] {
    const std::vector<Output> parts = all_upstream(g);
    const auto origins =
        dynamic_partition(positions(shape_of(g.input(1))), g.input(1), std::ssize(parts));
    return reshape(dynamic_stitch(origins, parts), shape_of(g.input(0)));
  });
}

void stitch_shape(ShapeContext& c) {
  require(c.input_count() % 2 == 0, "it needs as many tensors of indices as of data");
  const size_t count = c.input_count() / 2;
  Shape row = Shape::unknown();
  for (size_t i = 0; i < count; ++i) {
    require_dtype(c.dtype(i), domain::index);
    row = merge_shapes(row, after_prefix(c.shape(count + i), c.shape(i)));
  }
  c.output(common_dtype(c, domain::all, count), Shape{any}.followed_by(row));
}

/// As in TensorFlow, a slice that another overwrote gets the gradient too.
void stitch_gradient(GradientContext& g) {
  const size_t count = g.input_count() / 2;
  for (size_t i = 0; i < count; ++i) {
    g.set(count + i, [&] { return gather(g.upstream(), g.input(i)); });
  }
}

}  // namespace

std::vector<OpDef> gather_ops() {
  return {
      {"DynamicPartition", 2, partition_shape, partition_gradient},
      {"DynamicStitch", Arity::at_least(2), stitch_shape, stitch_gradient},
      {"Gather", 2, gather_shape, gather_gradient},
      {"GatherNd", 2, gather_nd_shape, gather_nd_gradient},
      {"GatherV2", 3, gather_shape, gather_gradient},
      {"ParallelDynamicStitch", Arity::at_least(2), stitch_shape, stitch_gradient},
      {"ScatterNd", 3, scatter_nd_shape, scatter_nd_gradient},
      {"SparseToDense", 4, sparse_to_dense_shape, sparse_to_dense_gradient},
      {"TensorScatterAdd", 3, tensor_scatter(domain::plain), scatter_add_gradient},
      {"TensorScatterUpdate", 3, tensor_scatter(domain::all), scatter_update_gradient},
  };
}

Output gather(const Output& params, const Output& indices, int64_t axis, int64_t batch_dims) {
  return add_op("GatherV2", {params, indices, index_scalar(params, axis)},
                {{"batch_dims", batch_dims}});
}

Output gather_nd(const Output& params, const Output& indices) {
  return add_op("GatherNd", {params, indices});
}

Output scatter_nd(const Output& indices, const Output& updates, const Output& sizes) {
  return add_op("ScatterNd", {indices, updates, sizes});
}

Output with_updates(const Output& x, const Output& indices, const Output& updates) {
  return add_op("TensorScatterUpdate", {x, indices, updates});
}

Output with_additions(const Output& x, const Output& indices, const Output& updates) {
  return add_op("TensorScatterAdd", {x, indices, updates});
}

Output sparse_to_dense(const Output& indices, const Output& sizes, const Output& values,
                       const Operand& fallback) {
  return add_op("SparseToDense", {indices, sizes, values, fallback.like(values)});
}

std::vector<Output> dynamic_partition(const Output& x, const Output& partitions, int64_t count) {
  return x.graph().add("DynamicPartition", {x, partitions}, {{"num_partitions", count}}).outputs();
}

Output dynamic_stitch(const std::vector<Output>& indices, const std::vector<Output>& parts) {
  require(indices.size() == parts.size(), "dynamic_stitch() needs indices for each part");
  std::vector<Output> inputs = indices;
  inputs.insert(inputs.end(), parts.begin(), parts.end());
  return add_op("DynamicStitch", inputs);
}

}  // namespace actorflow
