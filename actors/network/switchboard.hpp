#pragma once

#include <set>

#include "actors/network/peer_link.hpp"

namespace actorflow {

/// What a network's actors share: its settings, its handlers and its links. Thread-safe.
class Switchboard {
 public:
  /// Throws if the certificates cannot be used.
  Switchboard(NetworkOptions given, NetworkHandlers handlers);

  /// A link for a socket that is connected, and has yet to pass the handshake. Throws `cancelled`
  /// after `close_all`.
  std::shared_ptr<PeerLink> add_link(int descriptor, std::string address, bool is_client);
  void remove_link(const std::shared_ptr<PeerLink>& link);
  void close_all();

  /// Passes on a burst of warnings and then one a second, so that no stranger can fill the log.
  void warn(std::string text);

  Traffic sent() const { return {sent_.messages, sent_.bytes}; }
  bool uses_tls() const { return tls_ != nullptr; }

  const NetworkOptions options;
  const NetworkHandlers handlers;

 private:
  TlsContext tls_;
  TrafficCounter sent_;

  std::mutex mutex_;
  std::set<std::shared_ptr<PeerLink>> links_;
  bool is_closed_ = false;
  /// Each warning moves it a second ahead.
  std::chrono::steady_clock::time_point warned_until_{};
  size_t warnings_left_out_ = 0;
};

/// Within a range in which heartbeats do not spin and times do not overflow.
std::chrono::milliseconds usable_timeout(std::chrono::milliseconds timeout);

}  // namespace actorflow
