#include "actors/network/network.hpp"

#include <condition_variable>

#include "actors/network/listener.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;
using Time = std::chrono::steady_clock::time_point;

constexpr auto first_pause = 2ms;
constexpr auto longest_pause = 250ms;

Time now() { return std::chrono::steady_clock::now(); }

/// How a handshake ended, for the thread that waits in `connect`.
class Handshake {
 public:
  void settle(const std::optional<Error>& failure) {
    const std::lock_guard lock{mutex_};
    failure_ = failure;
    is_settled_ = true;
    settled_.notify_all();
  }

  /// Nothing if it passed in time.
  std::optional<Error> await(Time deadline, const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    settled_.wait_until(lock, stop, deadline, [&] { return is_settled_; });
    return failure_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any settled_;
  bool is_settled_ = false;
  std::optional<Error> failure_{{ErrorCode::unavailable, "it does not answer"}};
};

void sleep_until(Time time, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_until(lock, stop, time, [] { return false; });
}

Socket open_listening_socket(const NetworkOptions& options) {
  if (options.listening_socket >= 0) {
    return listen_on(Socket{options.listening_socket}, options.security);
  }
  return options.listen.empty() ? Socket{} : listen_on(options.listen, options.security);
}

}  // namespace

struct Network::State {
  State(const NetworkOptions& options, NetworkHandlers handlers)
      : board{options, std::move(handlers)} {}

  std::shared_ptr<Link> greet(Socket socket, const std::string& address, Time deadline,
                              const std::stop_token& stop) {
    const auto handshake = std::make_shared<Handshake>();
    auto gateway = std::make_shared<Gateway>(
        board, socket.descriptor(), address,
        [handshake](const std::optional<Error>& failure) { handshake->settle(failure); });
    std::shared_ptr<Link> link = gateway->link();
    actors.spawn(std::move(socket), std::move(gateway));
    if (const std::optional<Error> failure = handshake->await(deadline, stop)) {
      link->close();
      throw Error{*failure};
    }
    return link;
  }

  /// Tries each address of the name once.
  std::shared_ptr<Link> attempt(const std::string& address, Time deadline,
                                const std::stop_token& stop) {
    const std::vector<SocketAddress> candidates = resolve_address(address);
    require_allowed(candidates, board.options.security);
    std::optional<Error> failure;
    for (const SocketAddress& candidate : candidates) {
      try {
        const Time limit = std::min(deadline, now() + usable_timeout(board.options.peer_timeout));
        return greet(dial(candidate, limit, stop), address, deadline, stop);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unavailable) throw;
        if (!failure) failure = error;
      }
    }
    throw Error{*failure};
  }

  Switchboard board;
  std::shared_ptr<Listener> listener;
  /// Last, so that the actors have ended before what they use goes.
  SocketActors actors;
};

Network::Network(const NetworkOptions& options, NetworkHandlers handlers) {
  Socket socket = open_listening_socket(options);
  state_ = std::make_unique<State>(options, std::move(handlers));
  if (!socket) return;
  state_->listener = std::make_shared<Listener>(state_->board, state_->actors, socket.descriptor());
  state_->actors.spawn(std::move(socket), state_->listener);
}

Network::~Network() {
  if (state_->listener) state_->listener->close();
  state_->board.close_all();
  // Here, since until then a handler may still ask this network what it has sent.
  state_->actors.await_stopped();
}

std::shared_ptr<Link> Network::connect(const std::string& address, Time deadline,
                                       const std::stop_token& stop) {
  const std::string place = "cannot connect to " + address;
  for (auto pause = first_pause; !stop.stop_requested();
       pause = std::min(2 * pause, longest_pause)) {
    try {
      return state_->attempt(address, deadline, stop);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable) throw error.at(place);
      sleep_until(std::min(deadline, now() + pause), stop);
      if (now() >= deadline && !stop.stop_requested()) throw error.at(place);
    }
  }
  fail(ErrorCode::cancelled, "{}: it was cancelled", place);
}

Traffic Network::sent() const { return state_->board.sent(); }

}  // namespace actorflow
