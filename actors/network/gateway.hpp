#pragma once

#include "actors/network/socket_actors.hpp"
#include "actors/network/switchboard.hpp"

namespace actorflow {

/// The actor that owns one connection's life: its handshake, reading, heartbeats and end.
class Gateway final : public SocketLogic {
 public:
  /// Is told once how the handshake ended, on the network's thread: with nothing, if it passed.
  using Verdict = std::function<void(const std::optional<Error>&)>;

  /// The side that connected has a verdict. The side that accepted warns of refusals instead.
  Gateway(Switchboard& board, int descriptor, std::string address, Verdict verdict = {});

  const std::shared_ptr<PeerLink>& link() const { return link_; }
  bool is_greeting() const { return phase_ == Phase::greeting; }

  void on_start(SocketShell& shell) override;
  void on_readable() override;
  void on_writable() override;
  void on_wake() override;
  void on_alarm() override;

 private:
  enum class Phase {
    greeting,
    open,
    draining,   ///< It was closed here, and writes what is left.
    lingering,  ///< It waits for the peer's end: closing with bytes unread would lose our last
                ///< ones.
    ended,
  };

  /// Ends the connection if `action` throws.
  template <class Action>
  void guarded(const Action& action);
  void read();
  bool check_first_byte();
  void greet(std::string_view& bytes);
  void deliver(std::optional<WireMessage> message);
  void write();
  void call_waiters();
  void check_silence();
  void end(const Error& error);
  std::string hello() const;

  Switchboard& board_;
  const int descriptor_;
  const Verdict verdict_;
  const bool is_client_;
  const std::shared_ptr<PeerLink> link_;
  const std::shared_ptr<Link> public_link_ = link_;
  SocketShell* shell_ = nullptr;
  Phase phase_ = Phase::greeting;
  bool has_spoken_ = false;
  HelloReader hello_reader_;
  std::optional<FrameReader> frames_;

  const std::chrono::milliseconds timeout_;
  std::chrono::milliseconds tick_;
  /// Counted in ticks, so that a time in which this thread stood still is not held against the
  /// peer.
  std::chrono::milliseconds silence_{0};
};

}  // namespace actorflow
