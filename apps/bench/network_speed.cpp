// Echoes a tensor over loopback: with bare blocking sockets, over a link, and over a link with TLS.
// Usage: actorflow-bench-network [BYTES...]
#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <future>
#include <thread>

#include "actors/network/network.hpp"
#include "actors/network/sockets.hpp"
#include "kernels/buffer_pool.hpp"

namespace {

using namespace actorflow;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Gathers the times of round trips for a second.
class Laps {
 public:
  /// Ends one, and tells whether to run another.
  bool next() {
    const Clock::time_point now = Clock::now();
    laps_.emplace_back(now - std::exchange(last_, now));
    return laps_.size() < 5 || now < end_;
  }
  double median_microseconds() {
    std::sort(laps_.begin(), laps_.end());
    return laps_[laps_.size() / 2].count();
  }

 private:
  Clock::time_point last_ = Clock::now();
  Clock::time_point end_ = last_ + 1s;
  std::vector<std::chrono::duration<double, std::micro>> laps_;
};

void make_blocking(const Socket& socket) {
  const int on = 1;
  setsockopt(socket.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  fcntl(socket.descriptor(), F_SETFL, 0);
}

/// Repeats `read` or `write` until all is moved. False at the connection's end.
bool move_all(const auto& call, const Socket& socket, std::vector<char>& bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t size = call(socket.descriptor(), bytes.data() + done, bytes.size() - done);
    if (size <= 0) return false;
    done += size;
  }
  return true;
}

double time_sockets(int64_t size) {
  const BoundSocket bound = bind_loopback();
  const Socket listening{bound.descriptor};
  make_blocking(listening);
  const std::jthread echo{[&] {
    SocketAddress peer;
    const Socket server = accept_from(listening.descriptor(), peer);
    make_blocking(server);
    std::vector<char> bytes(size);
    while (move_all(read, server, bytes)) move_all(write, server, bytes);
  }};
  const Socket client = dial(resolve_address(bound.address)[0], Clock::now() + 10s, {});
  make_blocking(client);
  std::vector<char> bytes(size);
  Laps laps;
  do {
    move_all(write, client, bytes);
    move_all(read, client, bytes);
  } while (laps.next());
  return laps.median_microseconds();
}

double time_link(int64_t size, const ClusterSecurity& security) {
  const BoundSocket bound = bind_loopback();
  const auto pool = BufferPool::create();
  std::optional<Laps> laps;
  std::promise<void> done;
  const Network server{
      {.listening_socket = bound.descriptor, .security = security, .allocator = pool},
      {[](const auto& link, WireMessage message) { link->send(std::move(message)); }}};
  Network client{{.security = security, .allocator = pool},
                 {[&](const auto& link, WireMessage message) {
                   if (!laps) {
                     laps.emplace();
                   } else if (!laps->next()) {
                     return done.set_value();
                   }
                   link->send(std::move(message));
                 }}};
  client.connect(bound.address, Clock::now() + 10s)
      ->send({.numbers = {1, 2, 3}, .tensors = {Tensor{DType::uint8, {size}}}});
  done.get_future().wait();
  return laps->median_microseconds();
}

}  // namespace

int main(int count, char** arguments) try {
  std::vector<int64_t> sizes;
  for (int i = 1; i < count; ++i) sizes.push_back(std::max(std::stoll(arguments[i]), 1LL));
  if (sizes.empty()) sizes = {4, 64'000, 1'000'000, 100'000'000};
  const auto folder =
      std::filesystem::temp_directory_path() / fmt::format("actorflow-bench-{}", getpid());
  make_certificates(folder);
  fmt::print("Median round trip in microseconds (and GB/s)\n{:>12}{:>22}{:>22}{:>22}\n", "bytes",
             "bare sockets", "link", "link with TLS");
  for (const int64_t size : sizes) {
    fmt::print("{:>12}", size);
    for (const double time : {time_sockets(size), time_link(size, {}), time_link(size, {folder})}) {
      fmt::print("{:>15.1f} ({:.2f})", time, 2e-3 * size / time);
    }
    fmt::print("\n");
  }
  std::filesystem::remove_all(folder);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
