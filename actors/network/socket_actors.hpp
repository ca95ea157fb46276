// Actors that each own a socket. Each is a CAF broker, a thin shell around a plain class that holds
// its logic, and all run on the one thread of CAF's multiplexer.
#pragma once

#include "actors/network/sockets.hpp"

namespace actorflow {

/// What the logic may ask of its broker, on the network's thread.
class SocketShell {
 public:
  virtual void watch_reads(bool wanted) = 0;
  virtual void watch_writes(bool wanted) = 0;
  /// Replaces any earlier alarm.
  virtual void set_alarm(std::chrono::steady_clock::duration delay) = 0;
  /// A function for any thread, which has `on_wake` called. It must not outlive the actor system.
  virtual std::function<void()> waker() = 0;
  /// Ends the actor and closes the socket, soon. Nothing more is called.
  virtual void stop() = 0;

 protected:
  ~SocketShell() = default;
};

/// An actor's logic. None of these may throw.
class SocketLogic {
 public:
  virtual ~SocketLogic() = default;
  virtual void on_start(SocketShell& shell) = 0;
  /// Also when the socket has failed.
  virtual void on_readable() = 0;
  virtual void on_writable() {}
  virtual void on_wake() = 0;
  virtual void on_alarm() = 0;
};

/// A CAF actor system with a middleman. Its destructor waits until every actor has stopped.
class SocketActors {
 public:
  SocketActors();
  SocketActors(const SocketActors&) = delete;
  SocketActors& operator=(const SocketActors&) = delete;
  ~SocketActors();

  /// From any thread.
  void spawn(Socket socket, std::shared_ptr<SocketLogic> logic);
  void await_stopped();

 private:
  struct System;
  std::unique_ptr<System> system_;
};

}  // namespace actorflow
