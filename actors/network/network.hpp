// Connections between processes, on CAF's I/O layer, without its headers.
#pragma once

#include <actorflow/cluster.hpp>

#include "schema/wire_message.hpp"

namespace actorflow {

/// A connection to a peer that has passed the handshake. Thread-safe.
class Link {
 public:
  /// The unsent bytes above which a link has no room.
  static constexpr size_t window = size_t{16} << 20;

  virtual ~Link() = default;

  /// Never blocks or throws. Messages arrive in order; those to a closed link are dropped. It holds
  /// the tensors, and no copies of them, until they are written.
  virtual void send(WireMessage message) = 0;
  virtual bool has_room() const = 0;
  /// Calls `then` once there is room or the link is closed: now, or on the network's thread.
  virtual void when_room(std::function<void()> then) = 0;

  virtual bool is_open() const = 0;
  /// Closes it once what was sent is written, or has had a second to be.
  virtual void close() = 0;
  /// The peer's "host:port".
  virtual std::string address() const = 0;
};

/// Both are called on the network's one thread, which they must not block. They may send.
struct NetworkHandlers {
  /// If it throws, the link is closed.
  std::function<void(const std::shared_ptr<Link>&, WireMessage)> on_message;
  /// Once for each link, after its last message.
  std::function<void(const std::shared_ptr<Link>&, const Error&)> on_closed;
};

struct NetworkOptions {
  /// "host:port". With neither this nor a socket, it only connects.
  std::string listen{};
  int listening_socket = -1;
  ClusterSecurity security{};
  std::chrono::milliseconds peer_timeout = std::chrono::seconds{30};
  /// For the tensors that arrive. Null is the system's.
  std::shared_ptr<detail::Allocator> allocator{};
  /// A message whose tensors would take more is refused, with its link.
  size_t most_message_bytes = SIZE_MAX;
  WarningHandler on_warning{};
};

class Network {
 public:
  /// Throws if it cannot listen, or if the security does not allow the address.
  Network(const NetworkOptions& options, NetworkHandlers handlers);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  /// Closes every link as `Link::close` does. No handler is called after it returns.
  ~Network();

  /// Blocks, so no handler may call it. While nothing answers at `address`, or its name is unknown,
  /// it tries again until `deadline`, and then throws `unavailable`. A refusal by either side
  /// throws `failed_precondition` at once.
  std::shared_ptr<Link> connect(const std::string& address,
                                std::chrono::steady_clock::time_point deadline,
                                const std::stop_token& stop = {});

  Traffic sent() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A socket on a free loopback port, for `listening_socket`. Its holder must close it.
struct BoundSocket {
  int descriptor = -1;
  std::string address;
};
BoundSocket bind_loopback();

}  // namespace actorflow
