#include "actors/network/byte_stream.hpp"

#include "actors/network/sockets.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// Several records go out in one system call, while they are still in the cache.
constexpr size_t bytes_encrypted_at_once = size_t{128} << 10;

/// For a call that failed.
void require_would_block() {
  if (errno == EAGAIN || errno == EINTR) return;
  if (errno == ECONNRESET) fail(ErrorCode::unavailable, "it closed the connection");
  fail(ErrorCode::unavailable, "the connection broke: {}", system_reason(errno));
}

}  // namespace

ByteStream::ByteStream(int descriptor, const TlsContext& tls, bool is_client)
    : descriptor_{descriptor} {
  if (tls) tls_.emplace(tls, is_client);
}

size_t ByteStream::read(std::span<char> into) {
  if (!tls_) return receive(into);
  // A turn ends only when TLS holds nothing, since the socket would not announce that.
  while (true) {
    if (const size_t size = tls_->read(into)) return size;
    const size_t size = receive(tls_->inlet());
    if (size == 0) return 0;
    tls_->received(size);
  }
}

size_t ByteStream::receive(std::span<char> into) {
  const size_t wanted = std::min(into.size(), read_budget_);
  if (wanted == 0) return 0;
  const ssize_t result = recv(descriptor_, into.data(), wanted, 0);
  if (result == 0) fail(ErrorCode::unavailable, "it closed the connection");
  if (result < 0) require_would_block();
  const auto size = static_cast<size_t>(std::max<ssize_t>(result, 0));
  // A short read has emptied the socket, so no system call is spent on learning that.
  read_budget_ = size < wanted ? 0 : read_budget_ - size;
  heard_ = heard_ || size > 0;
  return size;
}

size_t ByteStream::write(std::span<const iovec> pieces) {
  if (!tls_) return transmit(pieces);
  if (has_unsent()) return 0;
  size_t taken = 0;
  for (const iovec& piece : pieces) {
    const size_t size = std::min(piece.iov_len, bytes_encrypted_at_once - taken);
    if (size == 0) break;
    tls_->write({static_cast<const char*>(piece.iov_base), size});
    taken += size;
  }
  flush();
  return taken;
}

void ByteStream::flush() {
  if (!has_unsent()) return;
  const iovec piece{const_cast<char*>(tls_->unsent().data()), tls_->unsent().size()};
  tls_->sent(transmit({&piece, 1}));
}

size_t ByteStream::transmit(std::span<const iovec> pieces) const {
  const msghdr message{.msg_iov = const_cast<iovec*>(pieces.data()), .msg_iovlen = pieces.size()};
  const ssize_t result =
      pieces.size() == 1 ? send(descriptor_, pieces[0].iov_base, pieces[0].iov_len, MSG_NOSIGNAL)
                         : sendmsg(descriptor_, &message, MSG_NOSIGNAL);
  if (result < 0) require_would_block();
  return static_cast<size_t>(std::max<ssize_t>(result, 0));
}

void ByteStream::shut_down() const { shutdown(descriptor_, SHUT_RDWR); }

}  // namespace actorflow
