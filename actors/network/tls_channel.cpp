#include "actors/network/tls_channel.hpp"

#include <openssl/ssl.h>

#include "actors/network/openssl_support.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

/// AES-GCM is safe for about 2^24 records a key, and OpenSSL does not change keys by itself.
constexpr size_t records_per_key = size_t{1} << 16;

}  // namespace

const BIO_METHOD* TlsChannel::memory_method() {
  static const BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "actorflow");
    if (made == nullptr) throw std::bad_alloc{};
    BIO_meth_set_read_ex(made, [](BIO* bio, char* into, size_t most, size_t* size) {
      std::string_view& unread = static_cast<TlsChannel*>(BIO_get_data(bio))->unread_;
      *size = unread.copy(into, most);
      unread.remove_prefix(*size);
      BIO_clear_retry_flags(bio);
      if (*size == 0) BIO_set_retry_read(bio);
      return *size > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(made, [](BIO* bio, const char* from, size_t size, size_t* written) {
      try {
        static_cast<TlsChannel*>(BIO_get_data(bio))->outlet_.append(from, size);
      } catch (const std::bad_alloc&) {
        return 0;
      }
      *written = size;
      return 1;
    });
    BIO_meth_set_ctrl(
        made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
    return made;
  }();
  return method;
}

TlsChannel::TlsChannel(const TlsContext& context, bool is_client)
    : ssl_{SSL_new(context.get()), SSL_free} {
  BIO* memory = ssl_ ? BIO_new(memory_method()) : nullptr;
  if (memory == nullptr) throw std::bad_alloc{};
  BIO_set_data(memory, this);
  BIO_set_init(memory, 1);
  SSL_set_bio(ssl_.get(), memory, memory);
  if (is_client) {
    SSL_set_connect_state(ssl_.get());
    ERR_clear_error();
    check(SSL_do_handshake(ssl_.get()));
  } else {
    SSL_set_accept_state(ssl_.get());
  }
}

TlsChannel::~TlsChannel() = default;

size_t TlsChannel::read(std::span<char> into) {
  // The queue of errors is the thread's: what another connection left there would condemn this one.
  ERR_clear_error();
  size_t size = 0;
  check(SSL_read_ex(ssl_.get(), into.data(), into.size(), &size));
  is_established_ = is_established_ || SSL_is_init_finished(ssl_.get()) == 1;
  return size;
}

void TlsChannel::write(std::string_view bytes) {
  if (records_with_key_ >= records_per_key &&
      SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED) == 1) {
    records_with_key_ = 0;
  }
  records_with_key_ += 1 + bytes.size() / SSL3_RT_MAX_PLAIN_LENGTH;
  ERR_clear_error();
  size_t size = 0;
  if (SSL_write_ex(ssl_.get(), bytes.data(), bytes.size(), &size) != 1) {
    fail(ErrorCode::failed_precondition, "TLS failed: {}", take_openssl_reason());
  }
}

void TlsChannel::sent(size_t size) {
  sent_ += size;
  if (sent_ < outlet_.size()) return;
  outlet_.clear();
  sent_ = 0;
}

void TlsChannel::check(int result) const {
  if (result == 1) return;
  const int kind = SSL_get_error(ssl_.get(), result);
  if (kind == SSL_ERROR_WANT_READ) return;
  if (kind == SSL_ERROR_ZERO_RETURN) fail(ErrorCode::unavailable, "it closed the connection");

  constexpr ErrorCode refused = ErrorCode::failed_precondition;
  constexpr std::string_view advice = "Every task needs the same folder for `--certificates`";
  const int code = ERR_GET_REASON(ERR_peek_error());
  const std::string reason = take_openssl_reason();
  if (code == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    fail(refused, "its certificate is not valid in this cluster ({}). {}",
         X509_verify_cert_error_string(SSL_get_verify_result(ssl_.get())), advice);
  }
  if (code == SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE) {
    fail(refused, "it showed no certificate. {}", advice);
  }
  if (code == SSL_R_TLSV1_ALERT_UNKNOWN_CA || code == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE ||
      code == SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED) {
    fail(refused, "it does not accept this process's certificate ({}). {}", reason, advice);
  }
  fail(refused, "TLS failed: {}", reason);
}

}  // namespace actorflow
