#include "actors/step/activation.hpp"

#include "actors/step/step.hpp"

namespace actorflow {
namespace {

/// It is never started: `Activation::arrive` finishes it.
struct Arrival final : Task {
  using Task::Task;
  void start() override {}
};

std::unique_ptr<Task> make_task(const Unit& unit, Activation& activation) {
  switch (unit.kind) {
    case Unit::Kind::run:
      return make_run_task(unit, activation);
    case Unit::Kind::queue_op:
      return make_queue_task(unit, activation);
    case Unit::Kind::async_kernel:
      return make_async_task(unit, activation);
    case Unit::Kind::receive:
      return make_receive_task(unit, activation);
    case Unit::Kind::loop:
      return make_loop_task(unit, activation);
    case Unit::Kind::arrival:
      break;
  }
  return std::make_unique<Arrival>(unit, activation);
}

}  // namespace

Activation::Activation(const Block& block) : block_{block}, slots_{block.initial_slots} {
  scene_.slots = slots_.data();
  for (const Unit& unit : block.units) tasks_.push_back(make_task(unit, *this));
}

void Activation::prepare(Step& step, Owner& owner, uint64_t iteration) {
  scene_ = {
      &step, slots_.data(), iteration,
      step.record() != nullptr || (step.exchange() != nullptr && step.exchange()->measures())};
  owner_ = &owner;
  unfinished_.store(tasks_.size() + 1, std::memory_order_relaxed);
  for (const auto& task : tasks_) task->rearm();
}

void Activation::start() {
  for (const auto& task : tasks_) {
    const bool is_first = task->unit().predecessor_count == 0;
    if (is_first && task->unit().kind != Unit::Kind::arrival && !try_start(*task)) finished(*task);
  }
  release(1);
}

void Activation::arrive(const Loop::Carry& carry, Tensor value) {
  slots_[carry.to] = std::move(value);
  finished(*tasks_[carry.arrival]);
}

/// Returns false if the task is over already.
bool Activation::try_start(Task& task) const {
  const Unit& unit = task.unit();
  Step& step = *scene_.step;
  if (unit.instructions.empty()) return false;
  if (step.is_cancelled()) {
    step.cut_short();
    return false;
  }
  if (unit.kind != Unit::Kind::run && scene_.is_dead(unit.instructions[0])) {
    scene_.retire(unit.instructions[0], false);
    return false;
  }
  step.active_tasks().add(task, step.record() != nullptr);
  try {
    task.start();
    return true;
  } catch (...) {
    step.active_tasks().remove(task);
    step.fail(Error::from_current_exception());
    return false;
  }
}

void Activation::finished(Task& task) {
  scene_.step->active_tasks().remove(task);
  size_t count = 0;
  std::vector<Task*> also_over;
  for (Task* over = &task; over != nullptr; ++count) {
    if (!over->unit().carries.empty()) owner_->carried(*this, over->unit());
    for (const uint32_t index : over->unit().successors) {
      Task& next = *tasks_[index];
      if (next.predecessor_finished() && !try_start(next)) also_over.push_back(&next);
    }
    over = count < also_over.size() ? also_over[count] : nullptr;
  }
  release(count);
}

void Activation::release(size_t tasks) {
  if (unfinished_.fetch_sub(tasks, std::memory_order_acq_rel) == tasks) owner_->ended(*this);
}

}  // namespace actorflow
