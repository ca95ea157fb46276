#include "actors/step/active_tasks.hpp"

#include <ctime>

namespace actorflow {
namespace {

/// A few milliseconds behind `nanoseconds_now`, and several times as quick.
int64_t nanoseconds_roughly() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

void add_queue_ops(const Unit& unit, std::vector<const Unit*>& found) {
  if (unit.kind == Unit::Kind::queue_op) found.push_back(&unit);
  if (unit.kind != Unit::Kind::loop) return;
  for (const Unit& inner : unit.instructions[0].loop->body.units) add_queue_ops(inner, found);
}

/// In `first` and in all that follows it.
std::vector<const Unit*> queue_ops_from(const Unit& first, const Block& block) {
  std::vector<const Unit*> found;
  std::vector<const Unit*> open{&first};
  std::set<uint32_t> seen;
  for (size_t i = 0; i < open.size(); ++i) {
    add_queue_ops(*open[i], found);
    for (const uint32_t next : open[i]->successors) {
      if (seen.insert(next).second) open.push_back(&block.units[next]);
    }
  }
  return found;
}

}  // namespace

void ActiveTasks::add(Task& task, bool is_traced) {
  const int64_t now = is_traced ? nanoseconds_now() : nanoseconds_roughly();
  const std::lock_guard lock{mutex_};
  task.activity_ = {now, true, nullptr, first_};
  if (first_ != nullptr) first_->activity_.previous = &task;
  first_ = &task;
}

void ActiveTasks::remove(Task& task) {
  Task::Activity& activity = task.activity_;
  if (!activity.is_listed) return;
  const std::lock_guard lock{mutex_};
  (activity.previous != nullptr ? activity.previous->activity_.next : first_) = activity.next;
  if (activity.next != nullptr) activity.next->activity_.previous = activity.previous;
  activity.is_listed = false;
}

StepPicture ActiveTasks::picture(const Block& root) const {
  StepPicture picture;
  std::map<const Unit*, std::optional<Task::Wait>> active;
  {
    const std::lock_guard lock{mutex_};
    const int64_t now = nanoseconds_now();
    for (const Task* task = first_; task != nullptr; task = task->activity_.next) {
      if (const std::optional<Task::Wait>& wait = active[&task->unit()] = task->wait())
        picture.waits.push_back({*wait, 1e-9 * static_cast<double>(now - task->activity_.since)});
      for (const Lease& lease : std::span{task->unit().leases}.first(task->leases_held()))
        picture.leases.push_back(lease.actor.get());
    }
  }
  for (const Unit& unit : root.units) {
    const auto found = active.find(&unit);
    if (found == active.end()) continue;
    for (const Unit* op : queue_ops_from(unit, root)) {
      if (op != &unit) picture.queue_ops.push_back({op, found->second});
    }
  }
  return picture;
}

}  // namespace actorflow
