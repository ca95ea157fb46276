// Talking to actors, without CAF's headers.
#pragma once

#include <deque>
#include <memory>
#include <variant>

namespace actorflow {

/// The mailbox of an actor with this protocol. The actor ends when its address is destroyed.
template <class... Messages>
class Address {
 public:
  virtual ~Address() = default;
  /// From any thread. It never blocks.
  virtual void send(std::variant<Messages...> message) = 0;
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
