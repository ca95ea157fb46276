#include <actorflow/op_registry.hpp>

#include "schema/fail.hpp"

namespace actorflow {

std::string_view to_string(ResourceInfo::Kind kind) {
  constexpr std::array<std::string_view, 3> names{"variable", "queue", "mutex"};
  return names[static_cast<size_t>(kind)];
}

const ValueInfo& NodeView::info(size_t input) const {
  require(input < inputs_.size(), "it has no input {}", input);
  return inputs_[input];
}

const ResourceInfo& NodeView::resource(size_t input, ResourceInfo::Kind kind) const {
  const auto& resource = info(input).resource;
  require(resource && resource->kind == kind, "input {} must be a {}", input, to_string(kind));
  return *resource;
}

TensorType NodeView::variable_type(size_t input) const {
  const TensorType& declared = resource(input, ResourceInfo::Kind::variable).components[0];
  return {declared.dtype, info(input).sizes.value_or(declared.shape)};
}

const Tensor* NodeView::value(size_t input) const {
  const Tensor& value = info(input).value;
  if (std::find(consulted_.begin(), consulted_.end(), input) == consulted_.end()) {
    consulted_.push_back(input);
  }
  return value.has_value() ? &value : nullptr;
}

std::optional<std::vector<int64_t>> NodeView::integers(size_t input) const {
  require(dtype(input) == DType::int32 || dtype(input) == DType::int64,
          "input {} must be int32 or int64, not {}", input, dtype(input));
  const Tensor* known = value(input);
  if (known == nullptr) return std::nullopt;
  return known->cast(DType::int64).to_vector<int64_t>();
}

std::optional<int64_t> NodeView::integer(size_t input) const {
  const int64_t count = shape(input).element_count();
  require(count == any || count == 1, "input {} must be one integer, not {}", input, shape(input));
  const auto list = integers(input);
  return list ? std::optional{list->front()} : std::nullopt;
}

Shape NodeView::sizes(size_t input) const {
  require(shape(input).rank() <= 1, "input {} must be a list of sizes, not {}", input,
          shape(input));
  if (const auto list = integers(input)) return Shape{*list};
  return info(input).sizes.value_or(Shape::of_rank(shape(input).element_count()));
}

}  // namespace actorflow
