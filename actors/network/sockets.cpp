#include "actors/network/sockets.hpp"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include <charconv>
#include <cstring>
#include <system_error>

#include "actors/network/network.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

[[noreturn]] void fail_with(int number) {
  throw Error{ErrorCode::unavailable, system_reason(number)};
}

void set_option(const Socket& socket, int level, int name, const auto& value) {
  setsockopt(socket.descriptor(), level, name, &value, sizeof value);
}

/// It may be invalid, with `errno` set.
Socket open_socket(const SocketAddress& address) {
  Socket socket{::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  // On sockets that connect too: what is left of one must not keep a task from its port.
  if (socket) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return socket;
}

/// Loopback has no congestion, and a default that paces, as BBR does, costs it 40% of its speed.
void tune_for(const Socket& socket, const SocketAddress& peer) {
  if (peer.is_loopback()) set_option(socket, IPPROTO_TCP, TCP_CONGESTION, "reno");
}

bool is_local(const SocketAddress& address) { return address.storage.ss_family == AF_UNIX; }

SocketAddress abstract_address(std::string_view name) {
  sockaddr_un local{AF_UNIX, {}};
  require(name.size() < sizeof local.sun_path, "the name is too long");
  name.copy(&local.sun_path[1], name.size());
  SocketAddress address{.size = static_cast<socklen_t>(sizeof local.sun_family + 1 + name.size())};
  std::memcpy(&address.storage, &local, sizeof local);
  return address;
}

uid_t user_behind(const Socket& socket) {
  ucred peer{0, static_cast<uid_t>(-1), 0};
  socklen_t size = sizeof peer;
  getsockopt(socket.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer.uid;
}

SocketAddress local_address(const Socket& socket) {
  SocketAddress address;
  if (getsockname(socket.descriptor(), address.get(), &address.size) != 0) fail_with(errno);
  return address;
}

Socket bind_first(const std::vector<SocketAddress>& addresses) {
  int failure = EADDRNOTAVAIL;
  for (const SocketAddress& address : addresses) {
    Socket socket = open_socket(address);
    if (socket && address.storage.ss_family == AF_INET6) {
      set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    if (socket && bind(socket.descriptor(), address.get(), address.size) == 0) return socket;
    failure = errno;
    // If the port is taken, peers would reach its holder, whatever other address we took.
    if (failure != EADDRNOTAVAIL && failure != EAFNOSUPPORT) break;
  }
  fail_with(failure);
}

void await_writable(const Socket& socket, std::chrono::steady_clock::time_point deadline,
                    const std::stop_token& stop) {
  constexpr int milliseconds_between_looks = 20;
  pollfd watched{socket.descriptor(), POLLOUT, 0};
  while (poll(&watched, 1, milliseconds_between_looks) <= 0) {
    if (stop.stop_requested() || std::chrono::steady_clock::now() >= deadline) fail_with(ETIMEDOUT);
  }
}

}  // namespace

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

bool SocketAddress::is_loopback() const {
  constexpr int loopback_net = 127;
  if (is_local(*this)) return true;
  if (storage.ss_family == AF_INET) {
    sockaddr_in v4{};
    std::memcpy(&v4, &storage, sizeof v4);
    return ntohl(v4.sin_addr.s_addr) >> 24 == loopback_net;
  }
  sockaddr_in6 v6{};
  std::memcpy(&v6, &storage, sizeof v6);
  return IN6_IS_ADDR_LOOPBACK(&v6.sin6_addr) ||
         (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr) && v6.sin6_addr.s6_addr[12] == loopback_net);
}

std::string SocketAddress::to_string() const {
  if (is_local(*this)) return "this machine";
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                       : fmt::format("{}:{}", host.data(), port.data());
}

std::string system_reason(int number) { return std::generic_category().message(number); }

std::vector<SocketAddress> resolve_address(const std::string& address) {
  if (address.starts_with('@')) return {abstract_address(std::string_view{address}.substr(1))};
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  uint16_t number = 0;
  const auto parsed = std::from_chars(port.data(), port.data() + port.size(), number);
  require(!host.empty() && parsed.ec == std::errc{} && parsed.ptr == port.data() + port.size(),
          "an address is HOST:PORT, with a port up to 65535");

  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int failure = getaddrinfo(host.c_str(), port.c_str(), &hints, &first)) {
    if (failure == EAI_SYSTEM) fail_with(errno);
    throw Error{ErrorCode::unavailable, gai_strerror(failure)};
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
  std::vector<SocketAddress> found;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family != family) continue;
      SocketAddress& added = found.emplace_back();
      added.size = entry->ai_addrlen;
      std::memcpy(&added.storage, entry->ai_addr, entry->ai_addrlen);
    }
  }
  if (found.empty()) fail_with(EADDRNOTAVAIL);
  return found;
}

void require_allowed(const std::vector<SocketAddress>& addresses, const ClusterSecurity& security) {
  if (security.insecure || !security.certificates.empty()) return;
  for (const SocketAddress& address : addresses) {
    if (address.is_loopback()) continue;
    fail(ErrorCode::failed_precondition,
         "{} is not a loopback address, and so needs mutual TLS.\n"
         "  Run `actorflow cluster keygen DIR` once, and give every task `--certificates DIR`.\n"
         "  Or pass `--insecure`, if all who can reach the cluster may run anything on it.",
         address.to_string());
  }
}

Socket listen_on(const std::string& address, const ClusterSecurity& security) try {
  const std::vector<SocketAddress> addresses = resolve_address(address);
  require_allowed(addresses, security);
  Socket socket = bind_first(addresses);
  if (listen(socket.descriptor(), SOMAXCONN) != 0) fail_with(errno);
  return socket;
} catch (const Error& error) {
  throw error.at("cannot listen on " + address);
}

Socket listen_on(Socket bound, const ClusterSecurity& security) {
  const int descriptor = bound.descriptor();
  try {
    const SocketAddress address = local_address(bound);
    require(address.storage.ss_family == AF_INET || address.storage.ss_family == AF_INET6,
            "it is not a TCP socket");
    require_allowed({address}, security);
    if (listen(descriptor, SOMAXCONN) != 0 || fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0 ||
        fcntl(descriptor, F_SETFL, fcntl(descriptor, F_GETFL) | O_NONBLOCK) != 0) {
      fail_with(errno);
    }
    return bound;
  } catch (const Error& error) {
    throw error.at(fmt::format("cannot listen on descriptor {}", descriptor));
  }
}

Socket accept_from(int listening, SocketAddress& peer) {
  Socket socket{accept4(listening, peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (socket && is_local(peer) && user_behind(socket) != geteuid() && user_behind(socket) != 0) {
    close(socket.release());
    errno = ECONNABORTED;
  }
  if (socket) tune_for(socket, peer);
  return socket;
}

Socket dial(const SocketAddress& address, std::chrono::steady_clock::time_point deadline,
            const std::stop_token& stop) {
  Socket socket = open_socket(address);
  if (!socket) fail_with(errno);
  tune_for(socket, address);
  if (connect(socket.descriptor(), address.get(), address.size) != 0) {
    if (errno != EINPROGRESS) fail_with(errno);
    await_writable(socket, deadline, stop);
    int failure = 0;
    socklen_t size = sizeof failure;
    getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &failure, &size);
    if (failure != 0) fail_with(failure);
  }
  if (is_local(address)) {
    if (user_behind(socket) == geteuid() || geteuid() == 0) return socket;
    fail(ErrorCode::failed_precondition, "it is another user's process");
  }
  // While nothing listens on a port of this machine, the kernel may pick that very port for our
  // end, and TCP then joins the socket to itself. A reset frees the port at once.
  SocketAddress peer;
  if (getpeername(socket.descriptor(), peer.get(), &peer.size) != 0) fail_with(errno);
  if (peer.to_string() == local_address(socket).to_string()) {
    set_option(socket, SOL_SOCKET, SO_LINGER, linger{1, 0});
    fail_with(ECONNREFUSED);
  }
  return socket;
}

BoundSocket bind_loopback() {
  // It listens already, or SO_REUSEADDR would let another socket take its port.
  Socket socket = listen_on("127.0.0.1:0", {});
  std::string address = local_address(socket).to_string();
  return {socket.release(), std::move(address)};
}

}  // namespace actorflow
