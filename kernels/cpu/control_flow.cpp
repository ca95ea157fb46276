// The control-flow ops that compute. The executor routes values through the others by itself.
#include "kernels/cpu/family.hpp"
#include "kernels/cpu/variants.hpp"

namespace actorflow::cpu {
namespace {

/// A scalar is true unless it is zero or the empty string; any other tensor, unless it is empty.
void to_bool(KernelContext& c) {
  const Tensor& x = c.input(0);
  bool truth = x.size() > 0;
  if (x.shape().rank() == 0) {
    truth = x.dtype() == DType::string ? !x.item<std::string>().empty()
                                       : x.cast(DType::boolean).item<bool>();
  }
  *c.out<bool>() = truth;
}

void empty_history(KernelContext& c) {
  auto list = std::make_unique<List>();
  list->is_history = true;
  c.set_output(0, Variant::wrap(std::move(list)));
}

void record(KernelContext& c) {
  if (!c.input(0).has_value() || !c.input(1).has_value()) return;
  const int64_t index = integer_of(c.input(1));
  Tensor list = c.take_input(0);
  require_room_for_items(c, Variant::get<List>(list).items.size());
  if (c.input(2).has_value()) to_change<List>(list).put(index, c.take_input(2));
  c.set_output(0, std::move(list));
}

void recall(KernelContext& c) {
  const auto& items = Variant::get<List>(c.input(0)).items;
  const auto item = items.find(integer_of(c.input(1)));
  if (item != items.end()) c.set_output(0, item->second);
}

Kernel sum_of_live(const KernelSetup& setup) {
  return [count = setup.input_count(), type = setup.outputs()[0]](KernelContext& c) {
    if (!c.input(0).has_value()) return;
    Tensor total;
    for (size_t i = 1; i < count; ++i) {
      if (c.input(i).has_value()) add_into(c, total, c.take_input(i));
    }
    if (!total.has_value()) {
      total = type.dtype == DType::variant ? c.input(0) : zeros(c, type.dtype, type.shape);
    }
    c.set_output(0, std::move(total));
  };
}

}  // namespace

std::vector<KernelDef> control_flow_kernels() {
  return {
      {"EmptyHistory", for_any_shapes(empty_history)},
      {"RecallIteration", for_any_shapes(recall)},
      {"RecordIteration", for_any_shapes(record)},
      {"SumOfLive", sum_of_live},
      {"ToBool", for_any_shapes(to_bool)},
  };
}

}  // namespace actorflow::cpu
