#include "actors/network/tls_context.hpp"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include "actors/network/certificates.hpp"
#include "actors/network/openssl_support.hpp"
#include "actors/network/sockets.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

void require_readable(const fs::path& path) {
  if (access(path.c_str(), R_OK) == 0) return;
  const int number = errno;
  if (number == ENOENT) {
    fail(ErrorCode::not_found,
         "{} does not exist: `actorflow cluster keygen` makes a folder of certificates",
         path.string());
  }
  fail(ErrorCode::unavailable, "cannot read {}: {}", path.string(), system_reason(number));
}

void require_loaded(int result, const fs::path& path, std::string_view content) {
  if (result == 1) return;
  fail(ErrorCode::invalid_argument, "{} does not hold {} in PEM form: {}", path.string(), content,
       take_openssl_reason());
}

/// Judges our certificate as a peer will, so that the error comes where it can be mended.
void verify_own_certificate(SSL_CTX* context, const CertificateFiles& files) {
  STACK_OF(X509)* intermediates = nullptr;
  SSL_CTX_get0_chain_certs(context, &intermediates);
  for (const int purpose : {X509_PURPOSE_SSL_SERVER, X509_PURPOSE_SSL_CLIENT}) {
    const OpenSslPointer<X509_STORE_CTX, X509_STORE_CTX_free> check{X509_STORE_CTX_new()};
    if (!check || X509_STORE_CTX_init(check.get(), SSL_CTX_get_cert_store(context),
                                      SSL_CTX_get0_certificate(context), intermediates) != 1) {
      throw std::bad_alloc{};
    }
    X509_STORE_CTX_set_purpose(check.get(), purpose);
    if (X509_verify_cert(check.get()) == 1) continue;
    ERR_clear_error();
    fail(ErrorCode::failed_precondition,
         "{} is not valid under the authority {}: {}.\n"
         "  Check this machine's clock, or give every task a new folder from `actorflow cluster "
         "keygen`.",
         files.certificate.string(), files.authority.string(),
         X509_verify_cert_error_string(X509_STORE_CTX_get_error(check.get())));
  }
}

}  // namespace

TlsContext load_tls_context(const fs::path& folder) {
  const CertificateFiles files{folder};
  for (const fs::path& path : {files.authority, files.certificate, files.key}) {
    require_readable(path);
  }
  ERR_clear_error();
  TlsContext owner{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  SSL_CTX* context = owner.get();
  if (context == nullptr || SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(
          context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256") !=
          1) {
    fail(ErrorCode::internal, "cannot set up TLS: {}", take_openssl_reason());
  }
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // No session is resumed, so each connection shows its certificate.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  // Or OpenSSL would ask the terminal for the passphrase of an encrypted key.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });

  require_loaded(SSL_CTX_load_verify_file(context, files.authority.c_str()), files.authority,
                 "a certificate");
  // The key comes first, so that one of another certificate is not mistaken for a malformed one.
  require_loaded(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
                 files.key, "an unencrypted key");
  require_loaded(SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()),
                 files.certificate, "a certificate");
  if (SSL_CTX_check_private_key(context) != 1) {
    ERR_clear_error();
    fail(ErrorCode::failed_precondition, "{} is not the key of {}", files.key.string(),
         files.certificate.string());
  }
  verify_own_certificate(context, files);
  return owner;
}

}  // namespace actorflow
