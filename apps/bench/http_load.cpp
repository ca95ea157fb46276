// Load for `actorflow serve` on loopback: actorflow-bench-load PORT PATH BODY RATE CONNECTIONS
// SECONDS
//
// Each # in BODY becomes a new number. With a RATE of 0, each connection asks again once it is
// answered. Otherwise requests are due at that rate, and their time counts from when they were due.
#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <deque>
#include <map>
#include <system_error>
#include <vector>

namespace {

double now() {
  return std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

template <class Number>
Number checked(Number result, const char* action) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), action};
  return result;
}

class Load {
 public:
  Load(int port, std::string path, std::string body, int connections)
      : path_{std::move(path)}, body_{std::move(body)}, clients_(connections) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
    for (Client& client : clients_) {
      client.socket = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
      checked(connect(client.socket, reinterpret_cast<const sockaddr*>(&address), sizeof address),
              "connect");
      const int on = 1;
      setsockopt(client.socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
      epoll_event event{EPOLLIN, {.ptr = &client}};
      epoll_ctl(events_, EPOLL_CTL_ADD, client.socket, &event);
      idle_.push_back(&client);
    }
  }

  void run(double rate, double seconds) {
    const double start = now();
    int64_t sent = 0;
    const auto next_due = [&] { return rate > 0 ? start + static_cast<double>(sent) / rate : 0; };
    while (now() < start + seconds) {
      for (; !idle_.empty() && next_due() <= now(); ++sent) send(rate > 0 ? next_due() : now());
      receive(idle_.empty() ? 0.1 : std::clamp(next_due() - now(), 0.0, 0.1));
    }
    const double elapsed = now() - start;
    std::sort(times_.begin(), times_.end());
    const auto milliseconds = [&](size_t percent) {
      return times_.empty() ? 0 : 1000 * times_[(times_.size() - 1) * percent / 100];
    };
    std::vector<std::string> rates;
    for (const auto& [status, count] : statuses_)
      rates.push_back(fmt::format("\"{}\": {}", status, static_cast<double>(count) / elapsed));
    fmt::print(R"({{"rates": {{{}}}, "p50_ms": {}, "p99_ms": {}}})", fmt::join(rates, ", "),
               milliseconds(50), milliseconds(99));
  }

 private:
  struct Client {
    int socket = -1;
    double due = 0;
    std::string input;
  };

  void send(double due) {
    Client& client = *idle_.front();
    idle_.pop_front();
    client.due = due;
    std::string body;
    for (const char c : body_) c == '#' ? body += std::to_string(++serial_) : body += c;
    const std::string request = fmt::format(
        "POST {} HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: {}\r\nContent-Length: "
        "{}\r\n\r\n{}",
        path_, ++serial_, body.size(), body);
    for (size_t done = 0; done < request.size();)
      done += checked(write(client.socket, &request[done], request.size() - done), "write");
  }

  void receive(double patience) {
    std::array<epoll_event, 256> ready{};
    const timespec wait{0, static_cast<long>(patience * 1e9)};
    const int count = epoll_pwait2(events_, ready.data(), ready.size(), &wait, nullptr);
    for (int i = 0; i < count; ++i) {
      Client& client = *static_cast<Client*>(ready[i].data.ptr);
      const auto size = checked(read(client.socket, buffer_.data(), buffer_.size()), "read");
      if (size == 0) throw std::runtime_error{"the service closed a connection"};
      std::string& input = client.input.append(buffer_.data(), size);
      const size_t header = input.find("\r\n\r\n");
      if (header == std::string::npos) continue;
      if (input.size() < header + 4 + std::atoi(&input[input.find("Length:") + 7])) continue;
      ++statuses_[std::atoi(&input[9])];
      times_.push_back(static_cast<float>(now() - client.due));
      input.clear();
      idle_.push_back(&client);
    }
  }

  std::string path_;
  std::string body_;
  std::vector<Client> clients_;
  /// Used in turn, since the service closes a connection that stays idle.
  std::deque<Client*> idle_;
  int events_ = epoll_create1(0);
  /// Apart from those of other runs.
  int64_t serial_ = std::chrono::system_clock::now().time_since_epoch().count();
  std::array<char, 65536> buffer_{};
  std::map<int, int64_t> statuses_;
  std::vector<float> times_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 7) throw std::runtime_error{"it takes PORT PATH BODY RATE CONNECTIONS SECONDS"};
  prctl(PR_SET_TIMERSLACK, 1000);
  Load{std::stoi(argv[1]), argv[2], argv[3], std::stoi(argv[5])}.run(std::stod(argv[4]),
                                                                     std::stod(argv[6]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
