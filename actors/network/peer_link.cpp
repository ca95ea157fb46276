#include "actors/network/peer_link.hpp"

namespace actorflow {

void PeerLink::send(WireMessage message) {
  try {
    FrameEncoder frame{std::move(message)};
    const std::lock_guard lock{mutex_};
    if (!is_open_ || is_broken_) return;
    sent_.messages.fetch_add(1, std::memory_order_relaxed);
    sent_.bytes.fetch_add(frame.size(), std::memory_order_relaxed);
    const bool was_idle = !has_more();
    outbox_.push(std::move(frame));
    if (!was_idle) return;
    write_turn();
    if (has_more()) wake_();
  } catch (...) {
    // To drop just this message would leave the peer waiting for it.
    close_for(Error::from_current_exception().at("cannot send a message"));
  }
}

bool PeerLink::has_room() const {
  const std::lock_guard lock{mutex_};
  return !is_full();
}

void PeerLink::when_room(std::function<void()> then) {
  {
    const std::lock_guard lock{mutex_};
    if (is_full()) {
      waiters_.push_back(std::move(then));
      return;
    }
  }
  then();
}

void PeerLink::close() { close_for({ErrorCode::cancelled, "this process closed the connection"}); }

void PeerLink::close_for(const Error& reason) {
  const std::lock_guard lock{mutex_};
  if (!is_open_) return;
  reason_ = reason;
  is_open_ = false;
  if (wake_) wake_();
}

void PeerLink::attach(std::function<void()> wake) {
  const std::lock_guard lock{mutex_};
  wake_ = std::move(wake);
}

Error PeerLink::reason() const {
  const std::lock_guard lock{mutex_};
  return *reason_;
}

size_t PeerLink::read(std::span<char> into) {
  std::unique_lock lock{mutex_, std::defer_lock};
  if (stream_.uses_tls()) lock.lock();
  return stream_.read(into);
}

void PeerLink::offer(FrameEncoder frame) {
  const std::lock_guard lock{mutex_};
  if (outbox_.bytes() == 0 && !is_broken_) outbox_.push(std::move(frame));
}

bool PeerLink::write() {
  const std::lock_guard lock{mutex_};
  write_turn();
  return has_more();
}

void PeerLink::write_turn() {
  if (is_broken_) return;
  try {
    stream_.flush();
    size_t total = 0;
    while (total < ByteStream::bytes_per_turn && outbox_.bytes() > 0 && stream_.can_write()) {
      const size_t size = stream_.write(outbox_.batch());
      if (size == 0) break;
      outbox_.written(size);
      total += size;
    }
  } catch (const std::exception&) {
    // The peer's last messages may have arrived, so the gateway ends the link only after reading.
    is_broken_ = true;
    outbox_.clear();
    stream_.shut_down();
  }
}

bool PeerLink::has_more() const {
  return !is_broken_ && (stream_.has_unsent() || (outbox_.bytes() > 0 && stream_.can_write()));
}

std::vector<std::function<void()>> PeerLink::take_waiters() {
  const std::lock_guard lock{mutex_};
  if (is_full()) return {};
  return std::exchange(waiters_, {});
}

void PeerLink::end(const Error& reason) {
  const std::lock_guard lock{mutex_};
  if (is_open_) reason_ = reason;
  is_open_ = false;
  is_broken_ = true;
  wake_ = nullptr;
  outbox_.clear();
  // A child process that has not reached its exec would keep the connection open.
  stream_.shut_down();
}

}  // namespace actorflow
