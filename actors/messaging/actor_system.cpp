#include "actors/messaging/actor_system.hpp"

#include <caf/actor_registry.hpp>
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/execution_unit.hpp>
#include <caf/resumable.hpp>
#include <caf/scheduler/abstract_coordinator.hpp>

#include <deque>
#include <thread>

namespace actorflow {

ActorSystem::ActorSystem(caf::actor_system* host) : system_{host} {
  if (host != nullptr) return;
  config_ = std::make_unique<caf::actor_system_config>();
  // Work stealing polls, and would take cores from the kernels. Two workers are enough, since they
  // get only the actors that have a backlog.
  config_->set("scheduler.policy", caf::atom("sharing"));
  config_->set("scheduler.max-threads", 2);
  config_->set("scheduler.max-throughput", 64);
  own_system_ = std::make_unique<caf::actor_system>(*config_);
  system_ = own_system_.get();
}

ActorSystem::~ActorSystem() {
  if (own_system_) own_system_->await_all_actors_done();
  while (deliveries_.load(std::memory_order_acquire) > 0) std::this_thread::yield();
}

size_t ActorSystem::actor_count() const { return system_->registry().running(); }

class Delivery::Unit final : public caf::execution_unit {
 public:
  using caf::execution_unit::execution_unit;

  void exec_later(caf::resumable* actor) override { ready_.push_back(actor); }

  void drain() {
    constexpr size_t messages_per_turn = 8;
    while (!ready_.empty()) {
      caf::resumable* actor = ready_.front();
      ready_.pop_front();
      if (actor->resume(this, messages_per_turn) == caf::resumable::resume_later) {
        system_->scheduler().enqueue(actor);
      } else {
        intrusive_ptr_release(actor);
      }
    }
  }

 private:
  std::deque<caf::resumable*> ready_;
};

thread_local Delivery* Delivery::innermost = nullptr;

Delivery::Delivery(ActorSystem& system) : system_{system} {
  if (outer_ != nullptr && &outer_->system_ == &system) return;
  unit_ = std::make_unique<Unit>(&system.caf());
  innermost = this;
  system_.deliveries_.fetch_add(1, std::memory_order_relaxed);
}

Delivery::~Delivery() {
  if (!unit_) return;
  unit_->drain();
  innermost = outer_;
  system_.deliveries_.fetch_sub(1, std::memory_order_release);
}

caf::execution_unit* Delivery::unit() const { return unit_ ? unit_.get() : outer_->unit_.get(); }

}  // namespace actorflow
