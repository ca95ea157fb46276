#pragma once

#include <atomic>
#include <memory>

namespace caf {
class actor_system;
class actor_system_config;
class execution_unit;
}  // namespace caf

namespace actorflow {

/// A CAF actor system. If it is not a host's, its destructor waits until every actor's address has
/// been destroyed.
class ActorSystem {
 public:
  explicit ActorSystem(caf::actor_system* host = nullptr);
  ActorSystem(const ActorSystem&) = delete;
  ActorSystem& operator=(const ActorSystem&) = delete;
  ~ActorSystem();

  caf::actor_system& caf() { return *system_; }
  size_t actor_count() const;

 private:
  friend class Delivery;

  std::unique_ptr<caf::actor_system_config> config_;
  std::unique_ptr<caf::actor_system> own_system_;
  caf::actor_system* system_;
  std::atomic<int> deliveries_{0};
};

/// Waking a thread takes a hundred times as long as handling a message. So the idle actors that get
/// messages while a `Delivery` lives are resumed on this thread, when the outermost one ends. Their
/// handlers only keep books: none runs a kernel or calls the user.
class Delivery {
 public:
  explicit Delivery(ActorSystem& system);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery();

  /// For enqueuing messages.
  caf::execution_unit* unit() const;

 private:
  class Unit;
  /// The innermost delivery on this thread that has a unit of its own.
  static thread_local Delivery* innermost;

  ActorSystem& system_;
  Delivery* outer_ = innermost;
  /// Null if this delivery joined the one around it.
  std::unique_ptr<Unit> unit_;
};

}  // namespace actorflow
