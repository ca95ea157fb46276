// Talking to actors, without CAF's headers.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <variant>

namespace actorflow {

/// How much an actor has to do.
struct ActorGauge {
  /// Busy time is measured only while this is above 0.
  static inline std::atomic<int> watchers{0};

  std::atomic<int64_t> sent{0};
  std::atomic<int64_t> handled{0};
  std::atomic<int64_t> busy_nanoseconds{0};
};

/// The mailbox of an actor with this protocol. The actor ends when its address is destroyed.
template <class... Messages>
class Address {
 public:
  virtual ~Address() = default;
  /// From any thread. It never blocks.
  virtual void send(std::variant<Messages...> message) = 0;
  virtual const ActorGauge& gauge() const = 0;
};

/// Tells an actor that some of those who wait on it may have been cancelled.
struct Sweep {};

/// A parked request. The actor makes exactly one call that ends it, and then forgets it.
class Waiter {
 public:
  virtual bool is_cancelled() const = 0;
  /// Ends a request that was cancelled.
  virtual void withdrawn() = 0;

 protected:
  ~Waiter() = default;
};

/// Waits for a lease or for lanes.
class Applicant : public Waiter {
 public:
  virtual void granted() = 0;

 protected:
  ~Applicant() = default;
};

/// Takes the cancelled entries out of `requests`, each of which has a `waiter`, and ends them.
template <class Request>
void withdraw_cancelled(std::deque<Request>& requests) {
  std::erase_if(requests, [](const auto& request) {
    const bool cancelled = request.waiter->is_cancelled();
    if (cancelled) request.waiter->withdrawn();
    return cancelled;
  });
}

}  // namespace actorflow
