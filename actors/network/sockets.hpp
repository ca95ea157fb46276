// TCP sockets, abstract local ones, and their addresses. Every socket is non-blocking, and is
// closed on exec.
#pragma once

#include <sys/socket.h>

#include <actorflow/cluster.hpp>

namespace actorflow {

/// Owns a descriptor.
class Socket {
 public:
  explicit Socket(int descriptor = -1) : descriptor_{descriptor} {}
  Socket(Socket&& other) noexcept : descriptor_{other.release()} {}
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~Socket();

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

/// An IPv4 or IPv6 address and a port, or a local name.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  bool is_loopback() const;
  std::string to_string() const;
};

/// What `errno` means.
std::string system_reason(int number);

/// The addresses of "host:port" or "[host]:port", IPv4 first, or that of "@name", on which only a
/// process of the same user, or of root, is answered. Throws `unavailable` if the name is
/// unknown, and `invalid_argument` if the text is malformed.
std::vector<SocketAddress> resolve_address(const std::string& address);

/// Throws `failed_precondition` unless `security` allows all of them.
void require_allowed(const std::vector<SocketAddress>& addresses, const ClusterSecurity& security);

Socket listen_on(const std::string& address, const ClusterSecurity& security);
/// `bound` may be listening already, in other processes too.
Socket listen_on(Socket bound, const ClusterSecurity& security);

/// It is invalid if none was accepted, and `errno` tells why.
Socket accept_from(int listening, SocketAddress& peer);

/// One attempt. Throws `unavailable`, also if `stop` ends it.
Socket dial(const SocketAddress& address, std::chrono::steady_clock::time_point deadline,
            const std::stop_token& stop);

}  // namespace actorflow
