// The two kinds of peer in the network's tests: a real one, and a bare socket.
#pragma once

#include <mutex>

#include "actors/network/network.hpp"
#include "actors/network/sockets.hpp"
#include "schema/wire_frames.hpp"
#include "tests/support/support.hpp"

namespace actorflow::test {

/// A time that only a hang could reach.
std::chrono::steady_clock::time_point far_deadline();

/// Every dtype, and each special value and form of a tensor and of a field.
WireMessage varied_message();
bool same_message(const WireMessage& a, const WireMessage& b);
std::string frame_bytes(WireMessage message);

/// What is told on one thread and looked at on another.
template <class T>
class Record {
 public:
  void add(T item) {
    const std::lock_guard lock{mutex_};
    items_.push_back(std::move(item));
  }
  std::vector<T> all() const {
    const std::lock_guard lock{mutex_};
    return items_;
  }
  size_t size() const {
    const std::lock_guard lock{mutex_};
    return items_.size();
  }
  /// Waits for it.
  T at(size_t index) const {
    REQUIRE(eventually([&] { return size() > index; }));
    const std::lock_guard lock{mutex_};
    return items_[index];
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> items_;
};

/// A network on loopback that records all that it is told.
class RecordingPeer {
 public:
  /// A message of this kind is sent back with kind 0, and not recorded.
  static constexpr uint16_t echo = 999;

  /// Unless the options set a timeout, it has one that no test reaches.
  explicit RecordingPeer(NetworkOptions options = {}, const BoundSocket& bound = bind_loopback());

  std::shared_ptr<Link> connect(const std::string& to) {
    return network->connect(to, far_deadline());
  }
  /// Whether a message comes back over a link of this peer's.
  bool is_echoed(Link& link);
  /// Waits for such a warning.
  bool warns(const std::string& part) const;

  const std::string address;
  Record<WireMessage> messages;
  /// Of each message.
  Record<std::shared_ptr<Link>> links;
  Record<Error> closures;
  Record<std::string> warnings;
  std::optional<Network> network;
};

/// A blocking socket, which says whatever a test likes.
class RawPeer {
 public:
  explicit RawPeer(const std::string& address);
  explicit RawPeer(Socket connected);

  /// Stops if the connection breaks.
  void write(std::string_view bytes) const;
  /// Sends a valid hello.
  void greet(std::chrono::milliseconds timeout = 24h) const { write(encode_hello({timeout})); }
  /// Empty at the connection's end.
  std::string read_some() const;
  std::string read_to_end() const;
  /// Of a client that has no certificate, and speaks TLS up to this version. Gives its failure.
  Error try_tls(int newest_version) const;

  int descriptor() const { return socket_.descriptor(); }

 private:
  Socket socket_;
};

}  // namespace actorflow::test
