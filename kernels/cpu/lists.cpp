// Lists and optionals. A change is made in place when nothing else holds the list.
#include "kernels/cpu/family.hpp"
#include "kernels/cpu/variants.hpp"
#include "ops/element_shape.hpp"

namespace actorflow::cpu {
namespace {

std::unique_ptr<List> new_list(const TensorType& element, int64_t size) {
  require(size >= 0 && size <= INT32_MAX, "a list cannot have {} items", size);
  auto list = std::make_unique<List>();
  list->element = element;
  list->size = size;
  return list;
}

TensorType declared_element(const KernelSetup& setup, size_t shape_input) {
  return {setup.attrs().get<DType>("element_dtype"), element_shape_of(setup, shape_input)};
}

void require_index(const List& list, int64_t index) {
  require(index >= 0 && index < list.size, "the index {} is out of range for a list of {} items",
          index, list.size);
}

Tensor item_at(KernelContext& c, const List& list, int64_t index, const Shape& asked) {
  require_index(list, index);
  const auto item = list.items.find(index);
  return item != list.items.end() ? item->second
                                  : zeros(c, list.element.dtype, list.unset_shape(asked));
}

void resize(List& list, int64_t size) {
  require(size >= 0 && size <= list.most, "the list cannot have {} items, only up to {}", size,
          list.most);
  list.size = size;
  list.items.erase(list.items.lower_bound(size), list.items.end());
}

/// A kernel that gives its first input, as `change` leaves it.
template <class Change>
Kernel changing(Change change) {
  return [change](KernelContext& c) {
    Tensor list = c.take_input(0);
    change(c, to_change<List>(list));
    require_room_for_items(c, Variant::get<List>(list).items.size());
    c.set_output(0, std::move(list));
  };
}

void scatter(KernelContext& c, List& list, const Tensor& rows, const Tensor& indices, bool adds) {
  require_room_for_items(c, indices.size());
  int64_t row = 0;
  for (const int64_t index : integers_of(indices)) {
    require(index >= 0 && index < list.most, "the index {} is out of range for a list", index);
    list.size = std::max(list.size, index + 1);
    Tensor item = row_of(rows, row++);
    if (adds && list.items.contains(index)) add_into(c, item, list.items.at(index));
    list.put(index, std::move(item));
  }
}

Kernel empty(const KernelSetup& setup) {
  return [element = declared_element(setup, 0)](KernelContext& c) {
    auto list = new_list(element, 0);
    if (const int64_t most = integer_of(c.input(1)); most >= 0) list->most = most;
    c.set_output(0, Variant::wrap(std::move(list)));
  };
}

Kernel reserve(const KernelSetup& setup) {
  return [element = declared_element(setup, 0)](KernelContext& c) {
    c.set_output(0, Variant::wrap(new_list(element, integer_of(c.input(1)))));
  };
}

Kernel from_tensor(const KernelSetup& setup) {
  return [element = TensorType{setup.dtype(0), element_shape_of(setup, 1)}](KernelContext& c) {
    auto list = new_list(element, c.input(0).shape()[0]);
    require_room_for_items(c, list->size);
    list->usual_shape = c.input(0).shape().slice(1, c.input(0).shape().rank());
    for (int64_t i = 0; i < list->size; ++i) list->put(i, row_of(c.input(0), i));
    c.set_output(0, Variant::wrap(std::move(list)));
  };
}

Kernel scatter_into_new(const KernelSetup& setup) {
  return [element = TensorType{setup.dtype(0), element_shape_of(setup, 2)}](KernelContext& c) {
    const int64_t size = integer_of(c.input(3));
    auto list = new_list(element, size == -1 ? 0 : size);
    scatter(c, *list, c.input(0), c.input(1), false);
    require(size == -1 || list->size == size, "the index {} is out of range for a list of {} items",
            list->size - 1, size);
    c.set_output(0, Variant::wrap(std::move(list)));
  };
}

Kernel scatter_into_existing(const KernelSetup& setup) {
  return changing([adds = setup.attrs().get_or("_adds", false)](KernelContext& c, List& list) {
    scatter(c, list, c.input(1), c.input(2), adds);
  });
}

Kernel set_item(const KernelSetup& setup) {
  const bool grows = setup.attrs().get_or("resize_if_index_out_of_bounds", false);
  return changing([grows](KernelContext& c, List& list) {
    const int64_t index = integer_of(c.input(1));
    if (grows && index >= list.size && index < INT64_MAX) resize(list, index + 1);
    require_index(list, index);
    list.put(index, c.take_input(2));
  });
}

void push_back(KernelContext& c, List& list) {
  resize(list, list.size + 1);
  list.put(list.size - 1, c.take_input(1));
}

Kernel pop_back(const KernelSetup& setup) {
  return changing([asked = setup.outputs()[1].shape](KernelContext& c, List& list) {
    require(list.size > 0, "the list is empty");
    c.set_output(1, item_at(c, list, list.size - 1, asked));
    resize(list, list.size - 1);
  });
}

Kernel get_item(const KernelSetup& setup) {
  return [asked = setup.outputs()[0].shape](KernelContext& c) {
    c.set_output(0, item_at(c, Variant::get<List>(c.input(0)), integer_of(c.input(1)), asked));
  };
}

/// Stacks the items at `index(i)`.
template <class Index>
void stack_items(KernelContext& c, const TensorType& asked, int64_t count, const Index& index) {
  const List& list = Variant::get<List>(c.input(0));
  Shape shape = asked.shape.merge(list.element.shape).value_or(asked.shape);
  if (list.usual_shape) shape = shape.merge(*list.usual_shape).value_or(shape);
  c.set_output(0, stack_rows(c, asked.dtype, shape, count,
                             [&](int64_t i) { return item_at(c, list, index(i), shape); }));
}

Kernel stack(const KernelSetup& setup) {
  return [asked = declared_element(setup, 1),
          wanted = setup.attrs().get_or<int64_t>("num_elements", -1)](KernelContext& c) {
    const int64_t size = Variant::get<List>(c.input(0)).size;
    require(wanted == -1 || wanted == size, "the list has {} items, not {}", size, wanted);
    stack_items(c, asked, size, std::identity{});
  };
}

Kernel gather(const KernelSetup& setup) {
  return [asked = declared_element(setup, 2)](KernelContext& c) {
    const std::vector<int64_t> indices = integers_of(c.input(1));
    stack_items(c, asked, std::ssize(indices), [&](int64_t i) { return indices[i]; });
  };
}

Kernel concat(const KernelSetup& setup) {
  return [asked = declared_element(setup, 1)](KernelContext& c) {
    const List& list = Variant::get<List>(c.input(0));
    const std::vector<int64_t> lengths = integers_of(c.input(2));
    const Shape shape = asked.shape.merge(list.element.shape).value_or(asked.shape);
    require_room_for_items(c, list.size);
    Tensors items;
    for (int64_t i = 0; i < list.size; ++i) {
      Shape unset = shape;
      if (i < std::ssize(lengths)) unset.set(0, lengths[i]);
      items.push_back(item_at(c, list, i, unset));
    }
    join_rows(c, asked.dtype, shape, items);
  };
}

Kernel split(const KernelSetup& setup) {
  return [element = TensorType{setup.dtype(0), element_shape_of(setup, 1)}](KernelContext& c) {
    auto list = new_list(element, 0);
    for (Tensor& part : split_rows(c, c.input(0), c.input(2)))
      list->put(list->size++, std::move(part));
    c.set_output(0, Variant::wrap(std::move(list)));
  };
}

void length(KernelContext& c) {
  *c.out<int32_t>() = static_cast<int32_t>(Variant::get<List>(c.input(0)).size);
}

Kernel element_shape(const KernelSetup& setup) {
  return [dtype = setup.outputs()[0].dtype](KernelContext& c) {
    c.set_output(0, element_shape_tensor(Variant::get<List>(c.input(0)).element.shape).cast(dtype));
  };
}

struct Optional final : Summable {
  static constexpr std::string_view description = "an optional";

  std::unique_ptr<Summable> copy() const override { return std::make_unique<Optional>(*this); }

  std::unique_ptr<Summable> zeros(KernelContext& c) const override {
    auto result = std::make_unique<Optional>(*this);
    for (Tensor& value : result->values) value = zeros_like(c, value);
    return result;
  }

  void add(KernelContext& c, const Tensor& other) override {
    const Optional& term = Variant::get<Optional>(other);
    require(values.empty() || term.values.empty() || values.size() == term.values.size(),
            "cannot add an optional of {} values to one of {}", term.values.size(), values.size());
    values.resize(std::max(values.size(), term.values.size()));
    for (size_t i = 0; i < term.values.size(); ++i) {
      hold(term.values[i]);
      add_into(c, values[i], term.values[i]);
    }
  }

  /// Empty if it holds nothing.
  Tensors values;
};

Kernel make_optional(const KernelSetup& setup) {
  return [count = setup.input_count()](KernelContext& c) {
    auto optional = std::make_unique<Optional>();
    for (size_t i = 0; i < count; ++i)
      optional->hold(optional->values.emplace_back(c.take_input(i)));
    c.set_output(0, Variant::wrap(std::move(optional)));
  };
}

Kernel optional_values(const KernelSetup& setup) {
  return [count = setup.outputs().size()](KernelContext& c) {
    const Tensors& values = Variant::get<Optional>(c.input(0)).values;
    require(values.size() == count, "the optional holds {} values, not {}", values.size(), count);
    for (size_t i = 0; i < count; ++i) c.set_output(i, values[i]);
  };
}

void has_value(KernelContext& c) {
  *c.out<bool>() = !Variant::get<Optional>(c.input(0)).values.empty();
}

}  // namespace

std::vector<KernelDef> list_kernels() {
  const auto set_size = [](KernelContext& c, List& list) { resize(list, integer_of(c.input(1))); };
  return {
      {"EmptyTensorList", empty},
      {"OptionalFromValue", make_optional},
      {"OptionalGetValue", optional_values},
      {"OptionalHasValue", for_any_shapes(has_value)},
      {"OptionalNone", make_optional},
      {"TensorListConcatV2", concat},
      {"TensorListElementShape", element_shape},
      {"TensorListFromTensor", from_tensor},
      {"TensorListGather", gather},
      {"TensorListGetItem", get_item},
      {"TensorListLength", for_any_shapes(length)},
      {"TensorListPopBack", pop_back},
      {"TensorListPushBack", for_any_shapes(changing(push_back))},
      {"TensorListReserve", reserve},
      {"TensorListResize", for_any_shapes(changing(set_size))},
      {"TensorListScatterIntoExistingList", scatter_into_existing},
      {"TensorListScatterV2", scatter_into_new},
      {"TensorListSetItem", set_item},
      {"TensorListSplit", split},
      {"TensorListStack", stack},
  };
}

}  // namespace actorflow::cpu
