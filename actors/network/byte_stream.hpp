#pragma once

#include <sys/uio.h>

#include <optional>
#include <utility>

#include "actors/network/tls_channel.hpp"

namespace actorflow {

/// The bytes of a connection, plain or through TLS. No call blocks. Without TLS, one thread may
/// read while another writes.
class ByteStream {
 public:
  /// What one link may read, or write, before the others have their turn.
  static constexpr size_t bytes_per_turn = size_t{1} << 20;

  /// It does not own the descriptor. `tls` may be null.
  ByteStream(int descriptor, const TlsContext& tls, bool is_client);

  bool uses_tls() const { return tls_.has_value(); }
  bool can_write() const { return !tls_ || tls_->is_established(); }

  void begin_reading() { read_budget_ = bytes_per_turn; }
  /// Gives 0 when the turn is over. Throws `unavailable` when the connection is.
  size_t read(std::span<char> into);
  /// Whether any byte has arrived since the last call.
  bool take_heard() { return std::exchange(heard_, false); }

  /// Gives how many bytes it took, which is 0 if the socket is full. Throws if it is broken.
  size_t write(std::span<const iovec> pieces);
  /// Whether bytes that TLS made still wait for the socket.
  bool has_unsent() const { return tls_ && !tls_->unsent().empty(); }
  void flush();

  /// Makes reading end, after what has arrived.
  void shut_down() const;

 private:
  size_t receive(std::span<char> into);
  size_t transmit(std::span<const iovec> pieces) const;

  int descriptor_;
  std::optional<TlsChannel> tls_;
  size_t read_budget_ = 0;
  bool heard_ = false;
};

}  // namespace actorflow
