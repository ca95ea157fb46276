#include "actors/network/gateway.hpp"

#include "schema/fail.hpp"

namespace actorflow {
namespace {

using namespace std::chrono_literals;

constexpr int heartbeats_per_timeout = 5;
constexpr auto time_to_close = 1s;
/// One read takes in this much of small messages.
constexpr size_t buffer_size = size_t{64} << 10;
/// From this size, a tensor's bytes are worth a read of their own, straight into it.
constexpr size_t least_direct_read = size_t{16} << 10;

bool starts_tls_record(char byte) {
  constexpr char alert = 21;
  constexpr char handshake = 22;
  return byte == handshake || byte == alert;
}

[[noreturn]] void fail_on_tls_mismatch(bool peer_uses_tls) {
  fail(ErrorCode::failed_precondition, "{}: give every task the same `--certificates`",
       peer_uses_tls ? "it uses TLS, and this process does not"
                     : "it does not use TLS, and this process does");
}

double in_seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>{time}.count();
}

}  // namespace

Gateway::Gateway(Switchboard& board, int descriptor, std::string address, Verdict verdict)
    : board_{board},
      descriptor_{descriptor},
      verdict_{std::move(verdict)},
      is_client_{verdict_ != nullptr},
      link_{board.add_link(descriptor, std::move(address), is_client_)},
      timeout_{usable_timeout(board.options.peer_timeout)},
      // An alarm keeps its actor in memory, so those of strangers are never far off.
      tick_{std::min<std::chrono::milliseconds>(timeout_ / heartbeats_per_timeout, 1s)} {}

template <class Action>
void Gateway::guarded(const Action& action) {
  try {
    action();
  } catch (...) {
    end(Error::from_current_exception());
  }
}

void Gateway::on_start(SocketShell& shell) {
  shell_ = &shell;
  guarded([&] {
    link_->attach(shell.waker());
    shell.watch_reads(true);
    shell.set_alarm(tick_);
    if (is_client_) link_->offer(FrameEncoder{hello()});
    write();
  });
}

void Gateway::on_readable() {
  guarded([&] { read(); });
}

void Gateway::on_writable() {
  guarded([&] { write(); });
}

void Gateway::on_wake() { on_writable(); }

void Gateway::on_alarm() {
  guarded([&] {
    if (phase_ == Phase::draining || phase_ == Phase::lingering) throw link_->reason();
    check_silence();
    shell_->set_alarm(tick_);
    if (phase_ == Phase::open) link_->offer(FrameEncoder::heartbeat());
    write();
  });
}

void Gateway::check_silence() {
  // What waits in the socket counts, however long this thread has been away.
  if (silence_ + tick_ >= timeout_) read();
  // A handshake has the timeout in all, or a stranger could drag it out byte by byte.
  silence_ = phase_ != Phase::greeting && link_->take_heard() ? 0ms : silence_ + tick_;
  if (silence_ < timeout_) return;
  fail(ErrorCode::unavailable, "it {} for {:g} s",
       is_greeting() ? "left the handshake unfinished" : "gave no sign of life",
       in_seconds(timeout_));
}

void Gateway::read() {
  if (!has_spoken_ && !check_first_byte()) return;
  const bool was_greeting = is_greeting();
  std::array<char, buffer_size> buffer;
  link_->begin_reading();
  while (true) {
    const bool is_direct = frames_ && frames_->destination().size() >= least_direct_read;
    const size_t size = link_->read(is_direct ? frames_->destination() : buffer);
    if (size == 0) break;
    if (is_direct) {
      deliver(frames_->advance(size));
      continue;
    }
    std::string_view bytes{buffer.data(), size};
    if (is_greeting()) greet(bytes);
    while (frames_ && !bytes.empty()) deliver(frames_->read(bytes));
  }
  if (was_greeting && is_greeting()) write();
}

/// Tells TLS from plain text, so that both sides can say what is wrong. False if nothing has come.
bool Gateway::check_first_byte() {
  char byte = 0;
  const ssize_t size = recv(descriptor_, &byte, 1, MSG_PEEK);
  if (size < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (size <= 0) fail(ErrorCode::unavailable, "it closed the connection");
  has_spoken_ = true;
  const bool is_tls = starts_tls_record(byte);
  if (!is_tls && byte != protocol_magic[0]) {
    fail(ErrorCode::failed_precondition, "it does not speak actorflow's protocol");
  }
  if (is_tls == board_.uses_tls()) return true;
  if (!is_client_) {
    const std::string answer = hello();
    send(descriptor_, answer.data(), answer.size(), MSG_NOSIGNAL);
  }
  fail_on_tls_mismatch(is_tls);
}

void Gateway::greet(std::string_view& bytes) {
  std::optional<WireHello> theirs;
  try {
    theirs = hello_reader_.read(bytes);
  } catch (const Error&) {
    // From our hello, a peer of another version learns ours.
    if (!is_client_) link_->offer(FrameEncoder{hello()});
    throw;
  }
  if (!theirs) return;
  if (theirs->uses_tls != board_.uses_tls()) fail_on_tls_mismatch(theirs->uses_tls);
  if (!link_->is_open()) throw link_->reason();

  frames_.emplace(board_.options.allocator.get(), board_.options.most_message_bytes);
  tick_ = std::min(timeout_, usable_timeout(theirs->peer_timeout)) / heartbeats_per_timeout;
  silence_ = 0ms;
  shell_->set_alarm(tick_);
  phase_ = Phase::open;
  if (is_client_) {
    verdict_(std::nullopt);
  } else {
    link_->offer(FrameEncoder{hello()});
  }
  write();
}

std::string Gateway::hello() const { return encode_hello({timeout_, board_.uses_tls()}); }

void Gateway::deliver(std::optional<WireMessage> message) {
  if (message && link_->is_open() && board_.handlers.on_message) {
    board_.handlers.on_message(public_link_, std::move(*message));
  }
}

void Gateway::write() {
  if (!link_->is_open() && is_greeting()) throw link_->reason();
  if (!link_->is_open() && phase_ == Phase::open) {
    phase_ = Phase::draining;
    frames_.reset();
    shell_->set_alarm(time_to_close);
  }
  const bool has_more = link_->write();
  shell_->watch_writes(has_more);
  if (!has_more && phase_ == Phase::draining) {
    phase_ = Phase::lingering;
    shutdown(descriptor_, SHUT_WR);
  }
  call_waiters();
}

void Gateway::call_waiters() {
  for (const auto& waiter : link_->take_waiters()) {
    try {
      waiter();
    } catch (...) {
      link_->close_for(Error::from_current_exception());
    }
  }
}

void Gateway::end(const Error& error) {
  const bool was_greeting = is_greeting();
  const bool was_closed_here = !link_->is_open();
  phase_ = Phase::ended;
  // A refused peer is owed our hello or TLS's alert, and any other what was sent to it.
  link_->write();
  link_->end(error);
  board_.remove_link(link_);
  frames_.reset();
  shell_->stop();
  call_waiters();

  const Error reason = link_->reason();
  // A stranger that leaves without a word, as a probe of the port does, is worth no warning.
  const bool is_refusal = was_greeting ? !is_client_ && (has_spoken_ || silence_ >= timeout_)
                                       : reason.code() != ErrorCode::unavailable;
  if (is_refusal && !was_closed_here) {
    board_.warn(fmt::format("{} the connection with {}: {}", was_greeting ? "refused" : "dropped",
                            link_->address(), reason.what()));
  }
  try {
    if (was_greeting && is_client_) verdict_(reason);
    if (!was_greeting && board_.handlers.on_closed) board_.handlers.on_closed(public_link_, reason);
  } catch (...) {
    board_.warn(Error::from_current_exception().at("after a connection closed").what());
  }
}

}  // namespace actorflow
