#include "actors/plan/specialization.hpp"

#include "schema/fail.hpp"

namespace actorflow {

Specialization::Specialization(const Instruction& instruction, const Tensor* slots, int threads) {
  const Node& node = *instruction.node;
  std::vector<ValueInfo> inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueInfo& declared = node.inputs[i].info();
    const Tensor& tensor = slots[instruction.inputs[i].slot];
    inputs.push_back(declared.resource ? declared
                                       : ValueInfo{tensor.dtype(), tensor.shape(), tensor});
    input_shapes.push_back(tensor.shape());
  }
  ShapeContext shapes{node.def, inputs};
  node.op->shape_rule(shapes);
  outputs = shapes.take_outputs();
  require(std::ranges::equal(outputs, node.outputs, {}, &ValueInfo::dtype, &ValueInfo::dtype),
          "its shape rule gives other outputs than it did when the node was added");
  for (const ValueInfo& output : outputs) output.shape.element_count();

  const KernelSetup setup{node.def, inputs, outputs, threads};
  if (const KernelDef* def = instruction.kernel; def != nullptr) {
    if (def->factory) kernel = def->factory(setup);
    if (def->async_factory) async_kernel = def->async_factory(setup);
  }
  for (const auto* consulted : {&shapes.consulted(), &setup.consulted()}) {
    for (const size_t i : *consulted) input_values.emplace_back(i, inputs[i].value.clone());
  }
  // A forwarded value could be a variable's, and holding it would make the next update copy it.
  for (ValueInfo& output : outputs) output.value.reset();
}

bool Specialization::fits(const Instruction& instruction, const Tensor* slots) const {
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    if (slots[instruction.inputs[i].slot].shape() != input_shapes[i]) return false;
  }
  return std::ranges::all_of(input_values, [&](const auto& entry) {
    return slots[instruction.inputs[entry.first].slot] == entry.second;
  });
}

Specialization& SpecializationCache::find(const Instruction& instruction, const Tensor* slots,
                                          int threads) {
  constexpr size_t capacity = 4;
  auto entry = std::ranges::find_if(
      entries_, [&](const auto& known) { return known->fits(instruction, slots); });
  if (entry == entries_.end()) {
    auto fresh = std::make_unique<Specialization>(instruction, slots, threads);
    if (entries_.size() == capacity) entries_.pop_back();
    entry = entries_.insert(entries_.end(), std::move(fresh));
  }
  std::rotate(entries_.begin(), entry, entry + 1);
  return *entries_.front();
}

}  // namespace actorflow
