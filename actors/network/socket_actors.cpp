#include "actors/network/socket_actors.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/io/network/default_multiplexer.hpp>

#include "actors/messaging/envelope.hpp"
#include "schema/fail.hpp"
#include "schema/sanitizers.hpp"

namespace actorflow {
namespace {

namespace io = caf::io::network;
using Wake = caf::atom_constant<caf::atom("wake")>;
using Alarm = caf::atom_constant<caf::atom("alarm")>;

/// Takes the place of CAF's scribe, which would copy every byte and write on this thread alone. It
/// owns the socket, and sets TCP_NODELAY on it.
class SocketWatch final : public io::event_handler {
 public:
  SocketWatch(io::default_multiplexer& multiplexer, Socket socket, SocketLogic& logic)
      : event_handler{multiplexer, socket.release()}, logic_{&logic} {}

  void watch(io::operation operation, bool wanted) {
    if (wanted) {
      backend().add(operation, fd(), this);
    } else {
      backend().del(operation, fd(), this);
    }
  }

  void handle_event(io::operation operation) override {
    if (logic_ == nullptr) return;
    if (operation == io::operation::write) {
      logic_->on_writable();
    } else {
      logic_->on_readable();
    }
  }
  void removed_from_loop(io::operation /*operation*/) override {}
  void graceful_shutdown() override {
    logic_ = nullptr;
    watch(io::operation::read, false);
    watch(io::operation::write, false);
  }

 private:
  SocketLogic* logic_;
};

class SocketBroker final : public caf::io::broker, private SocketShell {
 public:
  SocketBroker(caf::actor_config& config, Socket* socket, std::shared_ptr<SocketLogic> logic)
      : broker{config}, socket_{std::move(*socket)}, logic_{std::move(logic)} {}

  caf::behavior make_behavior() override {
    self_ = ctrl();
    watch_ = std::make_unique<SocketWatch>(static_cast<io::default_multiplexer&>(backend()),
                                           std::move(socket_), *logic_);
    logic_->on_start(*this);
    return {[this](Wake) { watch_ ? logic_->on_wake() : leave(); },
            [this](Alarm) {
              if (!watch_ || clock().now() < alarm_) return;
              alarm_ = Time::max();
              logic_->on_alarm();
            }};
  }

  // CAF orders these calls, but inside a library that the thread sanitizer cannot see.
  void launch(caf::execution_unit* unit, bool lazy, bool hidden) override {
    sanitizers::release(this);
    broker::launch(unit, lazy, hidden);
  }
  ~SocketBroker() override { sanitizers::acquire(this); }
  resume_result resume(caf::execution_unit* unit, size_t limit) override {
    sanitizers::acquire(this);
    const caf::actor_system* token = &system();
    const resume_result result = broker::resume(unit, limit);
    sanitizers::release(this);
    sanitizers::release(token);
    return result;
  }

 private:
  using Time = caf::actor_clock::time_point;

  void watch_reads(bool wanted) override { watch_->watch(io::operation::read, wanted); }
  void watch_writes(bool wanted) override { watch_->watch(io::operation::write, wanted); }

  void set_alarm(std::chrono::steady_clock::duration delay) override {
    alarm_ = clock().now() + delay;
    clock().schedule_message(alarm_, self_, envelope(Alarm::value));
  }

  std::function<void()> waker() override {
    return [self = self_] { self->enqueue(envelope(Wake::value), nullptr); };
  }

  void stop() override {
    watch_->graceful_shutdown();
    // The multiplexer may point to the watch until its present round of events is over.
    backend().post([watch = std::move(watch_)] {});
    waker()();
  }

  void leave() {
    logic_.reset();
    self_.reset();
    quit();
  }

  Socket socket_;
  std::shared_ptr<SocketLogic> logic_;
  /// Null once stopped.
  std::unique_ptr<SocketWatch> watch_;
  /// An actor that nobody refers to would be ended.
  caf::strong_actor_ptr self_;
  Time alarm_ = Time::max();
};

/// CAF ends the process if it cannot open its multiplexer's descriptors.
void require_descriptors() {
  std::array<Socket, 4> trials;
  for (Socket& trial : trials) {
    trial = Socket{socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (!trial && (errno == EMFILE || errno == ENFILE)) {
      fail(ErrorCode::resource_exhausted, "cannot start the network: {}", system_reason(errno));
    }
  }
}

}  // namespace

struct SocketActors::System {
  static caf::actor_system_config& configure(caf::actor_system_config& config) {
    // The brokers run on the multiplexer's thread, so the scheduler has next to nothing to do.
    config.set("scheduler.policy", caf::atom("sharing"));
    config.set("scheduler.max-threads", 1);
    config.set("middleman.workers", 0);
    config.set("middleman.attach-utility-actors", true);
    return config.load<caf::io::middleman>();
  }

  caf::actor_system_config config;
  caf::actor_system caf{configure(config)};
};

SocketActors::SocketActors() {
  require_descriptors();
  system_ = std::make_unique<System>();
}

SocketActors::~SocketActors() { await_stopped(); }

void SocketActors::await_stopped() {
  system_->caf.await_all_actors_done();
  sanitizers::acquire(&system_->caf);
}

void SocketActors::spawn(Socket socket, std::shared_ptr<SocketLogic> logic) {
  caf::actor_config config{&system_->caf.middleman().backend()};
  system_->caf.spawn_class<SocketBroker, caf::no_spawn_options>(config, &socket, std::move(logic));
}

}  // namespace actorflow
