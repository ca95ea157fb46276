#include "actors/step/task.hpp"

#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {

Specialization& Task::specialize(size_t instruction) {
  return caches_[instruction].find(unit_.instructions[instruction], step().slots(),
                                   step().device().resources.threads);
}

Error Task::blame(size_t instruction, const Error& error) const {
  const Instruction& failed = unit_.instructions[instruction];
  std::vector<std::string> inputs;
  for (const InputBinding& input : failed.inputs) {
    const Tensor& tensor = step().slots()[input.slot];
    if (tensor.has_value()) inputs.push_back(fmt::format("{} {}", tensor.dtype(), tensor.shape()));
  }
  const std::string given =
      inputs.empty() ? "" : fmt::format(", given {}", fmt::join(inputs, " and "));
  return error.at(
      fmt::format("{} on {}{}", failed.node->label(), step().device().name.to_string(), given));
}

Tensors Task::take_inputs(size_t first) {
  Tensors inputs;
  for (const InputBinding& input : std::span{unit_.instructions[0].inputs}.subspan(first)) {
    Tensor& slot = step().slots()[input.slot];
    // Whoever else holds the tensor might write to it or free it.
    inputs.push_back(input.last_use && slot.is_exclusive()
                         ? std::move(slot)
                         : slot.clone(step().device().resources.pool.get()));
  }
  return inputs;
}

void Task::finish_with(Result<Tensors> outputs) {
  const Instruction& instruction = unit_.instructions[0];
  if (outputs) {
    Tensors values = std::move(outputs).value();
    std::move(values.begin(), values.end(), step().slots() + instruction.first_output);
    for (const uint32_t slot : instruction.releases) step().slots()[slot].reset();
  } else {
    step().fail(blame(0, outputs.error()));
  }
  step().finished(*this);
}

}  // namespace actorflow
