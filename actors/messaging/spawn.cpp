#include "actors/messaging/spawn.hpp"

#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

#include "actors/messaging/envelope.hpp"
#include "actors/step/tracer.hpp"
#include "schema/sanitizers.hpp"

namespace actorflow {
namespace {

/// A message that never leaves the process, and so needs no serializer.
template <class Message>
struct Local {
  Message message;
};

}  // namespace
}  // namespace actorflow

template <class Message>
struct caf::allowed_unsafe_message_type<actorflow::Local<Message>> : std::true_type {};

namespace actorflow {
namespace {

template <class... Messages>
using Protocol = caf::typed_actor<caf::reacts_to<Local<Messages>>...>;

template <class State, class... Messages>
class Shell final : public Protocol<Messages...>::base {
 public:
  using Behavior = typename Protocol<Messages...>::behavior_type;

  Shell(caf::actor_config& config, State* state, const std::shared_ptr<ActorGauge>* gauge)
      : Protocol<Messages...>::base{config}, state_{std::move(*state)}, gauge_{*gauge} {}

  Behavior make_behavior() override { return {handler<Messages>()...}; }

  // CAF's mailbox orders these calls, but inside a library that the thread sanitizer cannot see.
  void enqueue(caf::mailbox_element_ptr message, caf::execution_unit* unit) override {
    sanitizers::release(this);
    caf::scheduled_actor::enqueue(std::move(message), unit);
  }
  caf::resumable::resume_result resume(caf::execution_unit* unit, size_t limit) override {
    sanitizers::acquire(this);
    return caf::scheduled_actor::resume(unit, limit);
  }

 private:
  template <class Message>
  auto handler() {
    return [this](Local<Message>& local) {
      sanitizers::acquire(this);
      constexpr auto relaxed = std::memory_order_relaxed;
      const int64_t start = ActorGauge::watchers.load(relaxed) > 0 ? nanoseconds_now() : 0;
      gauge_->handled.store(gauge_->handled.load(relaxed) + 1, relaxed);
      state_.handle(std::move(local.message));
      if (start != 0) gauge_->busy_nanoseconds += nanoseconds_now() - start;
      sanitizers::release(this);
    };
  }

  State state_;
  std::shared_ptr<ActorGauge> gauge_;
};

template <class... Messages>
class LocalAddress final : public Address<Messages...> {
 public:
  LocalAddress(ActorSystem& system, Protocol<Messages...> actor, std::shared_ptr<ActorGauge> gauge)
      : system_{system}, actor_{std::move(actor)}, gauge_{std::move(gauge)} {}
  LocalAddress(const LocalAddress&) = delete;
  LocalAddress& operator=(const LocalAddress&) = delete;

  ~LocalAddress() override {
    const Delivery delivery{system_};
    post(caf::exit_msg{{}, caf::exit_reason::kill});
    actor_ = nullptr;
  }

  const ActorGauge& gauge() const override { return *gauge_; }

  void send(std::variant<Messages...> message) override {
    gauge_->sent.fetch_add(1, std::memory_order_relaxed);
    std::visit(
        [this]<class Message>(Message& held) { this->post(Local<Message>{std::move(held)}); },
        message);
  }

 private:
  template <class Content>
  void post(Content content) {
    const Delivery delivery{system_};
    actor_->enqueue(envelope(std::move(content)), delivery.unit());
  }

  ActorSystem& system_;
  Protocol<Messages...> actor_;
  std::shared_ptr<ActorGauge> gauge_;
};

template <class State, class... Messages>
auto spawn_shell(ActorSystem& system, State& state, const Address<Messages...>* /*protocol*/) {
  const auto gauge = std::make_shared<ActorGauge>();
  return std::make_shared<LocalAddress<Messages...>>(
      system, system.caf().spawn<Shell<State, Messages...>, caf::lazy_init>(&state, &gauge), gauge);
}

}  // namespace

std::shared_ptr<DeviceActor> spawn(ActorSystem& system, LaneScheduler state) {
  return spawn_shell(system, state, static_cast<DeviceActor*>(nullptr));
}

std::shared_ptr<VariableActor> spawn(ActorSystem& system, LeaseTable state) {
  return spawn_shell(system, state, static_cast<VariableActor*>(nullptr));
}

std::shared_ptr<QueueActor> spawn(ActorSystem& system, QueueServer state) {
  return spawn_shell(system, state, static_cast<QueueActor*>(nullptr));
}

}  // namespace actorflow
