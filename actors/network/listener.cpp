#include "actors/network/listener.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

constexpr std::chrono::milliseconds time_to_drop{1};
constexpr std::chrono::milliseconds time_to_recover{100};

}  // namespace

void Listener::close() {
  const std::lock_guard lock{mutex_};
  is_closed_ = true;
  if (wake_) std::exchange(wake_, nullptr)();
}

void Listener::on_start(SocketShell& shell) {
  shell_ = &shell;
  const std::lock_guard lock{mutex_};
  if (is_closed_) return shell.stop();
  wake_ = shell.waker();
  shell.watch_reads(true);
}

void Listener::on_wake() { shell_->stop(); }

void Listener::on_readable() {
  try {
    std::erase_if(strangers_, [](const std::weak_ptr<Gateway>& stranger) {
      const std::shared_ptr<Gateway> gateway = stranger.lock();
      return !gateway || !gateway->is_greeting();
    });
    accept_one();
    if (strangers_.size() > most_strangers) drop_oldest_stranger("too many handshakes are open");
  } catch (...) {
    const Error error = Error::from_current_exception();
    if (error.code() == ErrorCode::cancelled) return;
    board_.warn(error.at("cannot accept a connection").what());
    pause(time_to_recover);
  }
}

void Listener::accept_one() {
  SocketAddress peer;
  Socket socket = accept_from(descriptor_, peer);
  if (!socket) {
    const int failure = errno;
    if (failure == EAGAIN || failure == EINTR || failure == ECONNABORTED) return;
    if ((failure == EMFILE || failure == ENFILE) && !strangers_.empty()) {
      drop_oldest_stranger("this process is out of descriptors");
      return pause(time_to_drop);
    }
    throw Error{ErrorCode::unavailable, system_reason(failure)};
  }
  auto gateway = std::make_shared<Gateway>(board_, socket.descriptor(), peer.to_string());
  strangers_.push_back(gateway);
  actors_.spawn(std::move(socket), std::move(gateway));
}

void Listener::drop_oldest_stranger(std::string_view reason) {
  const std::shared_ptr<PeerLink> link = strangers_.front().lock()->link();
  strangers_.pop_front();
  link->close();
  board_.warn(fmt::format("refused the connection with {}: {}", link->address(), reason));
}

/// The socket stays readable, so trying on would take the whole thread.
void Listener::pause(std::chrono::milliseconds time) {
  shell_->watch_reads(false);
  shell_->set_alarm(time);
}

}  // namespace actorflow
