#pragma once

#include <array>
#include <span>
#include <string>

#include "actors/network/tls_context.hpp"

struct bio_method_st;
struct ssl_st;

namespace actorflow {

/// One connection's TLS, from memory to memory: it touches no socket, and so raises no SIGPIPE.
/// Throws `failed_precondition` if TLS fails, and may then have an alert to send.
class TlsChannel {
 public:
  TlsChannel(const TlsContext& context, bool is_client);
  TlsChannel(const TlsChannel&) = delete;
  TlsChannel& operator=(const TlsChannel&) = delete;
  ~TlsChannel();

  bool is_established() const { return is_established_; }

  /// Carries the handshake on, and then decrypts. Gives 0 once all that was received is used up.
  size_t read(std::span<char> into);
  /// Where to receive, once `read` has given 0.
  std::span<char> inlet() { return *inlet_; }
  void received(size_t size) { unread_ = {inlet_->data(), size}; }

  /// Requires `is_established()`.
  void write(std::string_view bytes);
  std::string_view unsent() const { return std::string_view{outlet_}.substr(sent_); }
  void sent(size_t size);

 private:
  using Inlet = std::array<char, size_t{64} << 10>;

  static const bio_method_st* memory_method();
  /// Throws unless the call that gave `result` only needs more bytes.
  void check(int result) const;

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
  bool is_established_ = false;
  std::unique_ptr<Inlet> inlet_ = std::make_unique_for_overwrite<Inlet>();
  std::string_view unread_;
  std::string outlet_;
  size_t sent_ = 0;
  size_t records_with_key_ = 0;
};

}  // namespace actorflow
