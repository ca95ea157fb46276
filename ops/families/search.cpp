// Ops that find elements by their values.
#include "ops/families/indexing.hpp"

namespace actorflow {
namespace {

constexpr Domain sortable{"real, bool or string",
                          [](DType d) { return domain::all.contains(d) && !is_complex(d); }};

void where_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::plain);
  c.output(DType::int64, {any, c.shape(0).has_rank() ? c.shape(0).rank() : any});
}

DType position_dtype(const Attrs& attrs) {
  return require_dtype(attrs.get_or("out_idx", DType::int32), domain::index);
}

void unique_shape(ShapeContext& c) {
  c.output(require_dtype(c.dtype(0), sortable), {any});
  c.output(position_dtype(c.attrs()), with_rank(c, 0, 1));
}

void unique_with_counts_shape(ShapeContext& c) {
  unique_shape(c);
  c.output(position_dtype(c.attrs()), {any});
}

void list_diff_shape(ShapeContext& c) {
  with_rank(c, 0, 1);
  with_rank(c, 1, 1);
  c.output(common_dtype(c, sortable), {any});
  c.output(position_dtype(c.attrs()), {any});
}

void top_k_shape(ShapeContext& c) {
  require_dtype(c.dtype(1), domain::integer);
  with_rank(c, 1, 0);
  Shape shape = c.shape(0);
  require(shape.rank() != 0, "it takes a list at least, not a scalar");
  int64_t k = any;
  if (const Tensor* given = c.value(1)) {
    k = given->cast(DType::int64).item<int64_t>();
    require(k >= 0 && (shape[-1] == any || k <= shape[-1]), "cannot take the top {} of {}", k,
            shape);
  }
  shape.set(-1, k);
  c.output(require_dtype(c.dtype(0), domain::real), shape);
  c.output(require_dtype(c.attrs().get_or("index_type", DType::int32), domain::integer), shape);
}

void top_k_gradient(GradientContext& g) {
  g.set(0, [&] {
    return ungather(g.upstream(), g.input(0), g.output(1), index_scalar(g.input(0), -1), -1);
  });
}

void in_top_k_shape(ShapeContext& c) {
  require_dtype(c.dtype(0), domain::floating);
  require_dtype(c.dtype(1), domain::index);
  if (c.input_count() == 3) {
    c.integer(2);
  } else {
    c.attrs().get<int64_t>("k");
  }
  c.output(DType::boolean, merge_shapes({with_rank(c, 0, 2)[0]}, c.shape(1)));
}

Selection selection_of(const Operation& node) { return {node.output(0), node.output(1)}; }

}  // namespace

std::vector<OpDef> search_ops() {
  constexpr Gradient::Kind refused = Gradient::Kind::refused;
  return {
      {"InTopK", 2, in_top_k_shape, no_gradient},
      {"InTopKV2", 3, in_top_k_shape, no_gradient},
      {"ListDiff", 2, list_diff_shape, refused},
      {"TopKV2", 2, top_k_shape, top_k_gradient},
      {"Unique", 1, unique_shape, refused},
      {"UniqueWithCounts", 1, unique_with_counts_shape, refused},
      {"Where", 1, where_shape, no_gradient},
  };
}

Output where(const Output& condition) { return add_op("Where", {condition}); }

Selection unique(const Output& x, DType index_dtype) {
  return selection_of(add_op("Unique", {x}, {{"out_idx", index_dtype}}));
}

CountedSelection unique_with_counts(const Output& x, DType index_dtype) {
  const Operation node = add_op("UniqueWithCounts", {x}, {{"out_idx", index_dtype}});
  return {selection_of(node), node.output(2)};
}

Selection list_difference(const Output& x, const Output& y) {
  return selection_of(add_op("ListDiff", {x, y}));
}

Selection top_k(const Output& x, int64_t k) {
  return selection_of(add_op("TopKV2", {x, index_scalar(x, k)}));
}

Output in_top_k(const Output& scores, const Output& targets, int64_t k) {
  return add_op("InTopKV2", {scores, targets, Operand{k}.like(targets)});
}

}  // namespace actorflow
