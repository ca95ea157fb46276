#include "actors/step/executable.hpp"

namespace actorflow {

std::unique_ptr<Frame> Executable::take_frame() {
  if (const std::lock_guard lock{mutex_}; !spare_frames_.empty()) {
    std::unique_ptr<Frame> frame = std::move(spare_frames_.back());
    spare_frames_.pop_back();
    return frame;
  }
  auto frame = std::make_unique<Frame>();
  frame->slots = plan_.initial_slots;
  for (const Unit& unit : plan_.units) {
    switch (unit.kind) {
      case Unit::Kind::run:
        frame->tasks.push_back(make_run_task(unit, uses_team_[frame->tasks.size()]));
        break;
      case Unit::Kind::queue_op:
        frame->tasks.push_back(make_queue_task(unit));
        break;
      case Unit::Kind::async_kernel:
        frame->tasks.push_back(make_async_task(unit));
        break;
    }
  }
  return frame;
}

void Executable::return_frame(std::unique_ptr<Frame> frame) {
  constexpr size_t most_spare_frames = 64;
  for (size_t slot = 0; slot < frame->slots.size(); ++slot) {
    if (!plan_.initial_slots[slot].has_value()) frame->slots[slot].reset();
  }
  const std::lock_guard lock{mutex_};
  if (spare_frames_.size() < most_spare_frames) spare_frames_.push_back(std::move(frame));
}

}  // namespace actorflow
