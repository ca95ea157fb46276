#include "ops/families/indexing.hpp"

#include "ops/node.hpp"

namespace actorflow {

const Tensor* peek(const NodeView& node, size_t input) {
  const Tensor& value = node.info(input).value;
  return value.has_value() ? &value : nullptr;
}

std::optional<KnownList> known_list(const NodeView& node, size_t input) {
  const ValueInfo& info = node.info(input);
  if (!domain::index.contains(info.dtype) || info.shape.rank() > 1) return std::nullopt;
  const int64_t count = info.shape.element_count();
  if (count == any || count > Shape::max_rank) return std::nullopt;
  KnownList list(count);
  if (info.value.has_value() && info.value.size() == count) {
    const Tensor wide = info.value.cast(DType::int64);
    std::copy_n(wide.values<int64_t>().begin(), count, list.begin());
  } else if (info.sizes && info.sizes->rank() == count) {
    for (int64_t i = 0; i < count; ++i) {
      if ((*info.sizes)[i] != any) list[i] = (*info.sizes)[i];
    }
  }
  return list;
}

ValueInfo with_known_list(DType dtype, const Shape& shape, const std::optional<KnownList>& list) {
  ValueInfo info{dtype, shape};
  if (!list || shape.rank() > 1 || shape.element_count() != std::ssize(*list)) return info;
  const auto is_known = [dtype](const std::optional<int64_t>& element) {
    return element && (dtype == DType::int64 || std::in_range<int32_t>(*element));
  };
  std::vector<int64_t> elements;
  for (const auto& element : *list) elements.push_back(is_known(element) ? *element : any);
  if (std::all_of(list->begin(), list->end(), is_known)) {
    info.value = Tensor::of(elements, shape).cast(dtype);
  } else if (shape.rank() == 1 && elements.size() <= Shape::max_rank) {
    for (int64_t& element : elements) element = std::max(element, any);
    info.sizes = Shape{elements};
  }
  return info;
}

Shape with_axis(const Shape& shape, int64_t axis, int64_t size) {
  if (!shape.has_rank()) return shape;
  const int at = Shape::of_rank(shape.rank() + 1).index_of(axis);
  return shape.slice(0, at).followed_by({size}).followed_by(shape.slice(at, shape.rank()));
}

Shape without_axis(const Shape& shape, int64_t axis) {
  if (!shape.has_rank()) return shape;
  const int at = shape.index_of(axis);
  return shape.slice(0, at).followed_by(shape.slice(at + 1, shape.rank()));
}

bool begins_with(const Shape& shape, const Shape& prefix) {
  if (!shape.has_rank() || !prefix.has_rank()) return true;
  return prefix.rank() <= shape.rank() && shape.slice(0, prefix.rank()).is_compatible_with(prefix);
}

Shape after_prefix(const Shape& shape, const Shape& prefix) {
  require(begins_with(shape, prefix), "the shape {} must begin with {}", shape, prefix);
  return prefix.has_rank() ? shape.slice(prefix.rank(), shape.rank()) : Shape::unknown();
}

int64_t output_count(const Attrs& attrs, std::string_view name, int64_t least) {
  constexpr int64_t most = 1 << 20;
  const auto count = attrs.get<int64_t>(name);
  require(count >= least && count <= most, "{} must be from {} to {}, not {}", name, least, most,
          count);
  return count;
}

std::optional<std::vector<int64_t>> constant_integers(const Output& x) {
  const Tensor& value = edge_of(x).info().value;
  if (!value.has_value()) return std::nullopt;
  return value.cast(DType::int64).to_vector<int64_t>();
}

std::vector<Output> all_upstream(const GradientContext& g) {
  std::vector<Output> parts(g.operation().output_count());
  for (size_t port = 0; port < parts.size(); ++port) parts[port] = g.upstream(port);
  return parts;
}

Attrs op_attrs(const GradientContext& g) {
  Attrs attrs;
  for (const auto& [name, value] : g.attrs()) {
    if (!name.starts_with('_')) attrs.set(name, value);
  }
  return attrs;
}

Output positions(const Output& sizes) { return reshape(range(0, product(sizes)), sizes); }

Output sum_to_positions(const Output& gradient, const Output& copied, const Output& leading,
                        const Output& sizes) {
  return reshape(unsorted_segment_sum(gradient, copied, product(leading)), sizes);
}

Output ungather(const Output& gradient, const Output& params, const Output& indices,
                const Output& axis, int64_t batch_dims) {
  const Output sizes = shape_of(params);
  const auto known = constant_integers(axis);
  Output leading = sizes;
  if (!known) {
    const Output count = floor_mod(cast(reshape(axis, {1}), DType::int32), rank_of(params)) + 1;
    leading = add_op("Slice", {sizes, index_list(sizes, {0}), count});
  } else if (known->front() != -1) {
    leading = strided_slice(sizes, {Interval{0, known->front() + 1}});
  }
  const Output copied = gather(positions(leading), indices, -1, batch_dims);
  return sum_to_positions(gradient, copied, leading, sizes);
}

}  // namespace actorflow
