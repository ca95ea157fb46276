#include "actors/plan/specialization.hpp"

#include "ops/families/families.hpp"
#include "schema/fail.hpp"

namespace actorflow {

namespace {

/// For a handle, that of its variable's value. Unknown for a dead tensor, or a variable with none.
const Shape& shape_now(const InputBinding& input, const Tensor* slots) {
  static const Shape unknown = Shape::unknown();
  const Tensor& tensor = input.variable != nullptr ? input.variable->value : slots[input.slot];
  return tensor.has_value() ? tensor.shape() : unknown;
}

ValueInfo info_now(const ValueInfo& declared, const InputBinding& input, const Tensor* slots) {
  const Tensor& tensor = slots[input.slot];
  if (!declared.resource) {
    // A variant is left out, since holding it would make its next change copy it.
    return {declared.dtype, shape_now(input, slots),
            declared.dtype == DType::variant ? Tensor{} : tensor};
  }
  ValueInfo info = declared;
  if (input.variable != nullptr && input.variable->value.has_value()) {
    info.sizes = input.variable->value.shape();
  }
  return info;
}

/// The inputs, with the values on the host that a shape rule or a kernel factory will look at, and
/// without any other that is on the accelerator.
std::vector<ValueInfo> readable(const Node& node, std::span<const ValueInfo> inputs, Site site,
                                const Accelerator& accelerator) {
  std::vector<ValueInfo> known{inputs.begin(), inputs.end()};
  bool hides_any = false;
  for (size_t i = 0; i < known.size(); ++i) {
    if (is_on_host(known[i].value)) continue;
    const bool is_wanted = site == Site::host || accelerator.wants_on_host({node.def, inputs}, i);
    known[i].value = is_wanted ? on_host(known[i].value) : Tensor{};
    hides_any = hides_any || !is_wanted;
  }
  if (!hides_any) return known;
  ShapeContext trial{node.def, known};
  node.op->shape_rule(trial);
  for (const size_t i : trial.consulted()) known[i].value = on_host(inputs[i].value);
  return known;
}

/// Whether it is small, and its kernel remembers nothing of its inputs.
bool may_share(const Instruction& instruction, const Tensor* slots) {
  constexpr int64_t most_elements = 4096;
  const Node& node = *instruction.node;
  const auto is_plain = [&](const InputBinding& input) {
    return !input.is_invariant && slots[input.slot].size() <= most_elements;
  };
  const auto is_data = [](Edge input) { return size_of(input.info().dtype) > 0; };
  return is_built_in(*node.op) && node.effect() == Effect::none && !node.inputs.empty() &&
         std::ranges::all_of(instruction.inputs, is_plain) &&
         std::ranges::all_of(node.inputs, is_data);
}

bool are_alike(const Node& one, const Node& other) {
  const auto dtype_of = [](Edge input) { return input.info().dtype; };
  return one.op == other.op && one.def.attrs == other.def.attrs &&
         std::ranges::equal(one.inputs, other.inputs, {}, dtype_of, dtype_of);
}

}  // namespace

Specialization::Specialization(const Instruction& instruction, const Tensor* slots,
                               const DeviceResources& device) {
  const Node& node = *instruction.node;
  std::vector<ValueInfo> inputs;
  inputs.reserve(node.inputs.size());
  input_shapes.reserve(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    inputs.push_back(info_now(node.inputs[i].info(), instruction.inputs[i], slots));
    input_shapes.push_back(shape_now(instruction.inputs[i], slots));
  }
  build(instruction, inputs, device);
}

Specialization::Specialization(const Instruction& instruction, std::span<const ValueInfo> inputs,
                               const DeviceResources& device) {
  for (const ValueInfo& input : inputs) input_shapes.push_back(input.shape);
  build(instruction, inputs, device);
}

void Specialization::build(const Instruction& instruction, std::span<const ValueInfo> inputs,
                           const DeviceResources& device) {
  if (!device.accelerator) {
    build_at(instruction, inputs, device);
    return;
  }
  for (const Site choice : {instruction.site, Site::host}) {
    site = choice;
    if (build_at(instruction, readable(*instruction.node, inputs, site, *device.accelerator),
                 device))
      return;
  }
}

bool Specialization::build_at(const Instruction& instruction, std::span<const ValueInfo> inputs,
                              const DeviceResources& device) {
  const Node& node = *instruction.node;
  ShapeContext shapes{node.def, inputs};
  node.op->shape_rule(shapes);
  outputs = shapes.take_outputs();
  require(std::ranges::equal(outputs, node.outputs, {}, &ValueInfo::dtype, &ValueInfo::dtype),
          "its shape rule gives other outputs than it did when the node was added");
  for (const ValueInfo& output : outputs) output.shape.element_count();

  const KernelSetup setup{node.def, inputs, outputs, device.threads};
  if (const KernelDef* def = instruction.kernel; def != nullptr) {
    if (def->factory && device.accelerator) {
      kernel = device.accelerator->kernel(setup, def->factory, site);
      if (!kernel && site != Site::host) return false;
    } else if (def->factory) {
      kernel = def->factory(setup);
    }
    if (def->async_factory) async_kernel = def->async_factory(setup);
  }
  for (const auto* consulted : {&shapes.consulted(), &setup.consulted()}) {
    for (const size_t i : *consulted) {
      const auto known = std::ranges::count(input_values, i, &std::pair<size_t, Tensor>::first);
      if (known == 0) input_values.emplace_back(i, inputs[i].value.clone());
    }
  }
  // A forwarded value could be a variable's, and holding it would make the next update copy it.
  for (ValueInfo& output : outputs) output.value.reset();
  return true;
}

bool Specialization::fits(std::span<const InputBinding> inputs, const Tensor* slots) const {
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    if (shape_now(inputs[i], slots) != input_shapes[i]) return false;
  }
  return std::ranges::all_of(input_values, [&](const auto& entry) {
    const Tensor& now = slots[inputs[entry.first].slot];
    return is_on_host(now) ? now == entry.second : on_host(now) == entry.second;
  });
}

std::shared_ptr<Specialization> SharedSpecializations::find_or_make(const Instruction& instruction,
                                                                    const Tensor* slots,
                                                                    const DeviceResources& device) {
  const auto make = [&] { return std::make_shared<Specialization>(instruction, slots, device); };
  if (device.accelerator || !may_share(instruction, slots)) return make();
  auto& known = by_kernel_[instruction.kernel];
  const Entry* twin = known.find([&](const Entry& entry) {
    return are_alike(*entry.node, *instruction.node) &&
           entry.ready->fits(instruction.inputs, slots);
  });
  if (twin != nullptr) return twin->ready;
  std::shared_ptr<Specialization> ready = make();
  if (ready->input_values.empty()) known.add({instruction.node, ready});
  return ready;
}

}  // namespace actorflow
