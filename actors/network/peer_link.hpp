#pragma once

#include <mutex>

#include "actors/network/byte_stream.hpp"
#include "actors/network/network.hpp"
#include "actors/network/outbox.hpp"

namespace actorflow {

struct TrafficCounter {
  std::atomic<uint64_t> messages{0};
  std::atomic<uint64_t> bytes{0};
};

/// The part of a connection that its gateway shares with other threads. A sender writes for one
/// turn if the link is idle, and leaves the rest to the gateway. It may outlive the network.
class PeerLink final : public Link {
 public:
  /// `sent` must live until `end`.
  PeerLink(int descriptor, std::string address, const TlsContext& tls, bool is_client,
           TrafficCounter& sent)
      : address_{std::move(address)}, stream_{descriptor, tls, is_client}, sent_{sent} {}

  void send(WireMessage message) override;
  bool has_room() const override;
  void when_room(std::function<void()> then) override;
  bool is_open() const override { return is_open_; }
  void close() override;
  std::string address() const override { return address_; }

  // The rest is for the gateway.

  /// `wake` is called when there is something to write, or the link is to be closed.
  void attach(std::function<void()> wake);
  void close_for(const Error& reason);
  /// Why it is no longer open.
  Error reason() const;

  void begin_reading() { stream_.begin_reading(); }
  size_t read(std::span<char> into);
  bool take_heard() { return stream_.take_heard(); }

  /// Adds a frame, unless others wait: those are as good a sign of life.
  void offer(FrameEncoder frame);
  /// Writes for one turn, and tells whether there is more.
  bool write();
  /// The callbacks of `when_room` that are due.
  std::vector<std::function<void()>> take_waiters();
  /// After this, it touches neither the socket nor the network.
  void end(const Error& reason);

 private:
  /// These need the lock.
  void write_turn();
  bool has_more() const;
  bool is_full() const { return is_open_ && outbox_.bytes() > window; }

  const std::string address_;
  mutable std::mutex mutex_;
  ByteStream stream_;
  Outbox outbox_;
  TrafficCounter& sent_;
  std::function<void()> wake_;
  std::vector<std::function<void()>> waiters_;
  std::atomic<bool> is_open_{true};
  bool is_broken_ = false;
  std::optional<Error> reason_;
};

}  // namespace actorflow
