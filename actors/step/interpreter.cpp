#include "actors/step/interpreter.hpp"

#include <bit>

#include "actors/plan/sites.hpp"
#include "actors/step/fused_run.hpp"
#include "actors/step/numerics.hpp"
#include "actors/step/step.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using Kind = Instruction::Kind;

void forward(const Instruction& instruction, const Scene& scene) {
  for (uint32_t port = 0; port < instruction.output_count; ++port) {
    scene.slots[instruction.first_output + port] = scene.take(instruction.inputs[port]);
  }
}

void branch(const Instruction& instruction, const Scene& scene) {
  const Tensor& given = scene.slots[instruction.inputs[1].slot];
  const Tensor copy = is_on_host(given) ? Tensor{} : on_host(given);
  const Tensor& choice = copy.has_value() ? copy : given;
  require(choice.shape().rank() == 0, "it must choose by a scalar, not by {}", choice.shape());
  // An index that is out of range chooses the last branch.
  const uint32_t port =
      choice.dtype() == DType::boolean
          ? static_cast<uint32_t>(choice.item<bool>())
          : std::min(static_cast<uint32_t>(choice.item<int32_t>()), instruction.output_count - 1);
  scene.slots[instruction.first_output + port] = scene.take(instruction.inputs[0]);
}

/// Returns whether any input was live.
bool merge(const Instruction& instruction, const Scene& scene) {
  const auto& inputs = instruction.inputs;
  const auto live = std::ranges::find_if(
      inputs, [&](const InputBinding& input) { return scene.slots[input.slot].has_value(); });
  if (live == inputs.end()) return false;
  const ValueInfo& declared = instruction.node->outputs[0];
  const Tensor& value = scene.slots[live->slot];
  if (instruction.node->merges_loop && !declared.resource &&
      (value.dtype() != declared.dtype ||
       (declared.shape.has_rank() && !declared.shape.is_compatible_with(value.shape())))) {
    fail(ErrorCode::invalid_argument, "the loop's value must stay {} {}", declared.dtype,
         declared.shape);
  }
  scene.slots[instruction.first_output] = scene.take(*live);
  const uint32_t index_slot = instruction.first_output + 1;
  if (std::ranges::count(instruction.releases, index_slot) == 0) {
    scene.slots[index_slot] = Tensor::scalar(static_cast<int32_t>(live - inputs.begin()));
  }
  return true;
}

/// Moves what an iteration has given to where it is next needed. Returns whether the loop goes on.
bool pass_on(const Loop& loop, Tensor* inner, Tensor* outputs) {
  for (size_t i = 0; i < loop.exits.size(); ++i) {
    if (inner[loop.exits[i]].has_value()) outputs[i] = std::move(inner[loop.exits[i]]);
  }
  bool goes_on = false;
  for (const Loop::Carry& carry : loop.carries) {
    goes_on = goes_on || inner[carry.from].has_value();
    inner[carry.to] = std::move(inner[carry.from]);
  }
  return goes_on;
}

}  // namespace

uint64_t Scene::inner_iteration(uint64_t number) const {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return (std::rotl(iteration, 27) + number + 1) * golden_ratio;
}

Error Scene::blame(const Instruction& instruction, const Error& error) const {
  std::vector<std::string> inputs;
  for (size_t i = 0; i < instruction.inputs.size(); ++i) {
    const Tensor& tensor = slots[instruction.inputs[i].slot];
    const auto& edges = instruction.node->inputs;
    if (tensor.has_value() && !(i < edges.size() && edges[i].info().resource)) {
      inputs.push_back(fmt::format("{} {}", tensor.dtype(), tensor.shape()));
    }
  }
  const std::string given =
      inputs.empty() ? "" : fmt::format(", given {}", fmt::join(inputs, " and "));
  const Device& device = step->device();
  const DeviceName name = instruction.site == Site::accelerator
                              ? accelerator_name(device.name, *device.resources.accelerator)
                              : device.name;
  return error.at(fmt::format("{} on {}{}", instruction.node->label(), name.to_string(), given));
}

void clear_slots(const Block& block, Tensors& slots) {
  for (const uint32_t slot : block.filled_slots) slots[slot].reset();
}

/// A loop that never waits, whose iterations all use the same slots.
struct Interpreter::InnerLoop {
  explicit InnerLoop(const Loop& loop) : slots{loop.body.initial_slots}, body{loop.body.units[0]} {}

  bool run(const Instruction& instruction, const Scene& outer) {
    const Loop& loop = *instruction.loop;
    const size_t count = loop.body.units[0].instructions.size();
    for (size_t i = 0; i < instruction.inputs.size(); ++i) {
      slots[i] = outer.take(instruction.inputs[i]);
    }
    ++body.loop_entries_;
    uint64_t number = 0;
    do {
      const Scene scene{outer.step, slots.data(), outer.inner_iteration(number++),
                        outer.is_measured};
      for (size_t index = 0; index < count; ++index) {
        if (outer.step->is_cancelled() || !body.execute(index, scene)) return false;
      }
    } while (pass_on(loop, slots.data(), outer.slots + instruction.first_output));
    return true;
  }

  Tensors slots;
  Interpreter body;
};

Interpreter::Interpreter(const Unit& unit)
    : unit_{unit},
      briefs_{unit},
      caches_(unit.instructions.size()),
      fusions_(unit.instructions.size()),
      was_quick_(unit.instructions.size()) {}
Interpreter::~Interpreter() = default;

Specialization& Interpreter::specialize(size_t index, const Scene& scene) {
  Specialization*& last = briefs_[index].ready;
  const auto fits = [&](const auto& known) {
    return known->fits(briefs_.inputs(index), scene.slots);
  };
  if (last != nullptr && fits(last)) return *last;
  const std::shared_ptr<Specialization>* ready = caches_[index].find(fits);
  if (ready == nullptr) {
    ready = &caches_[index].add(shared_.find_or_make(unit_.instructions[index], scene.slots,
                                                     scene.step->device().resources));
  }
  return *(last = ready->get());
}

void Interpreter::flush(const Scene& scene) {
  if (outbox_.empty()) return;
  if (StepRecord* record = scene.step->record()) {
    for (const Parcel& parcel : outbox_) {
      record->add(TraceEvent::Kind::send, nullptr, nanoseconds_now(), parcel.key.channel,
                  parcel.key.iteration);
    }
  }
  scene.step->exchange()->send(outbox_);
  outbox_.clear();
}

void Interpreter::post(const Instruction& send, const Scene& scene) {
  outbox_.push_back({send.destination,
                     {send.channel, scene.iteration},
                     send.inputs.empty() ? Tensor{} : on_host(scene.take(send.inputs[0]))});
  scene.step->spend_input(send);
}

bool Interpreter::perform_timed(size_t index, const Scene& scene) {
  const Instruction& instruction = unit_.instructions[index];
  if (instruction.kind == Kind::loop) flush(scene);
  if (instruction.kind != Kind::compute) return perform(index, scene);
  if (!was_quick_[index]) flush(scene);
  const auto start = std::chrono::steady_clock::now();
  perform(index, scene);
  if (scene.is_measured && instruction.site == Site::accelerator)
    scene.step->device().resources.accelerator->wait();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  was_quick_[index] = time < quick_enough;
  if (!scene.is_measured) return true;
  const std::span<const Tensor> outputs{scene.slots + instruction.first_output,
                                        instruction.output_count};
  if (StepRecord* record = scene.step->record()) {
    record->add(TraceEvent::Kind::op, instruction.node,
                std::chrono::nanoseconds{start.time_since_epoch()}.count());
    record->offer(*instruction.node, outputs);
  }
  if (Exchange* exchange = scene.step->exchange(); exchange != nullptr && exchange->measures())
    exchange->measured(instruction.node->def.name, time.count(), outputs);
  return true;
}

bool Interpreter::perform(size_t index, const Scene& scene) {
  const Instruction& instruction = unit_.instructions[index];
  if (instruction.fusion) has_fused_ = compute_fused(index, scene);
  if (has_fused_ && (instruction.fusion || instruction.is_fused)) {
    scene.retire(instruction, true);
    return true;
  }
  bool ran = !scene.is_dead(instruction);
  skipped_any_ |= !ran;
  if (instruction.kind == Kind::loop && !run_loop(index, scene)) return false;
  try {
    switch (ran ? instruction.kind : Kind::loop) {
      case Kind::compute:
        compute(index, scene);
        break;
      case Kind::constant:
        if (instruction.output_count > 0) scene.slots[instruction.first_output] = instruction.token;
        break;
      case Kind::forward:
        forward(instruction, scene);
        break;
      case Kind::branch:
        branch(instruction, scene);
        break;
      case Kind::merge:
        ran = merge(instruction, scene);
        break;
      case Kind::send:
        post(instruction, scene);
        break;
      case Kind::loop:
      case Kind::receive:
        break;
    }
  } catch (...) {
    throw scene.blame(instruction, Error::from_current_exception());
  }
  scene.retire(instruction, ran);
  return true;
}

bool Interpreter::perform_plainly(size_t index, const Scene& scene) {
  if (scene.step->checks_numerics()) return perform(index, scene);
  try {
    call_kernel(index, scene, specialize(index, scene), {});
  } catch (...) {
    throw scene.blame(unit_.instructions[index], Error::from_current_exception());
  }
  for (const uint32_t slot : briefs_.releases(index)) scene.slots[slot].reset();
  return true;
}

void Interpreter::compute(size_t index, const Scene& scene) {
  const Instruction& instruction = unit_.instructions[index];
  Step& step = *scene.step;
  const Specialization& ready = specialize(index, scene);
  std::optional<NumericsCheck> check;
  if (step.checks_numerics()) check.emplace(instruction, scene.slots);
  call_kernel(
      index, scene, ready,
      instruction.random != nullptr ? step.draw(instruction, scene.iteration) : RandomStream{});
  step.spend_input(instruction);
  if (check) check->require_finite_results();
}

void Interpreter::call_kernel(size_t index, const Scene& scene, const Specialization& ready,
                              const RandomStream& random) {
  const Briefs::Brief& brief = briefs_[index];
  detail::Invocation invocation{
      &scene.step->device().resources,  scene.slots,   briefs_.inputs(index),
      scene.slots + brief.first_output, ready.outputs, random};
  invocation.loop_entry = loop_entries_;
  KernelContext context{invocation};
  ready.kernel(context);
  used_team_ = used_team_ || invocation.used_team;
  for (size_t port = 0; port < ready.outputs.size(); ++port) {
    require(invocation.outputs[port].has_value() || brief.node->op->traits.gives_dead,
            "its kernel did not set output {}", port);
  }
}

bool Interpreter::compute_fused(size_t index, const Scene& scene) {
  Step& step = *scene.step;
  if (scene.is_measured) {
    // These two look at each op's result.
    const bool is_probed = step.record() != nullptr && step.record()->has_probe();
    if (is_probed || (step.exchange() != nullptr && step.exchange()->measures())) return false;
  }
  std::unique_ptr<FusedRun>& fused = fusions_[index];
  if (!fused) fused = std::make_unique<FusedRun>(std::span{unit_.instructions}.subspan(index));
  detail::Invocation invocation{
      .device = &step.device().resources, .slots = scene.slots, .loop_entry = loop_entries_};
  try {
    if (!fused->compute(invocation)) return false;
  } catch (...) {
    throw scene.blame(unit_.instructions[index], Error::from_current_exception());
  }
  used_team_ = used_team_ || invocation.used_team;
  return true;
}

bool Interpreter::run_loop(size_t index, const Scene& scene) {
  const Instruction& instruction = unit_.instructions[index];
  std::unique_ptr<InnerLoop>& inner = loops_[index];
  if (!inner) inner = std::make_unique<InnerLoop>(*instruction.loop);
  scene.step->spend_input(instruction);
  try {
    const bool finished = inner->run(instruction, scene);
    clear_slots(instruction.loop->body, inner->slots);
    used_team_ = inner->body.take_used_team() || used_team_;
    return finished;
  } catch (...) {
    clear_slots(instruction.loop->body, inner->slots);
    throw;
  }
}

}  // namespace actorflow
