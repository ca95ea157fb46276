#include "actors/network/switchboard.hpp"

#include "schema/fail.hpp"

namespace actorflow {

using namespace std::chrono_literals;

std::chrono::milliseconds usable_timeout(std::chrono::milliseconds timeout) {
  return std::clamp<std::chrono::milliseconds>(timeout, 10ms, std::chrono::years{1});
}

Switchboard::Switchboard(NetworkOptions given, NetworkHandlers handlers)
    : options{std::move(given)}, handlers{std::move(handlers)} {
  require(options.peer_timeout > 0ms, "the peer timeout must be positive, not {} ms",
          options.peer_timeout.count());
  if (!options.security.certificates.empty()) {
    tls_ = load_tls_context(options.security.certificates);
  }
}

std::shared_ptr<PeerLink> Switchboard::add_link(int descriptor, std::string address,
                                                bool is_client) {
  auto link = std::make_shared<PeerLink>(descriptor, std::move(address), tls_, is_client, sent_);
  const std::lock_guard lock{mutex_};
  if (is_closed_) fail(ErrorCode::cancelled, "the network is closing");
  links_.insert(link);
  return link;
}

void Switchboard::remove_link(const std::shared_ptr<PeerLink>& link) {
  const std::lock_guard lock{mutex_};
  links_.erase(link);
}

void Switchboard::close_all() {
  std::unique_lock lock{mutex_};
  is_closed_ = true;
  const auto links = links_;
  lock.unlock();
  for (const auto& link : links) link->close();
}

void Switchboard::warn(std::string text) {
  constexpr auto burst = 20s;
  if (!options.on_warning) return;
  {
    const std::lock_guard lock{mutex_};
    const auto now = std::chrono::steady_clock::now();
    if (warned_until_ > now + burst) {
      ++warnings_left_out_;
      return;
    }
    warned_until_ = std::max(warned_until_, now) + 1s;
    if (const size_t count = std::exchange(warnings_left_out_, 0)) {
      text += fmt::format(" ({} earlier warnings were left out)", count);
    }
  }
  try {
    options.on_warning(text);
  } catch (...) {
    // A failure to warn has nowhere to be told, and must not end the network's thread.
  }
}

}  // namespace actorflow
