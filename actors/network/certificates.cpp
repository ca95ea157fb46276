#include "actors/network/certificates.hpp"

#include <fcntl.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include "actors/network/openssl_support.hpp"
#include "actors/network/sockets.hpp"
#include "schema/fail.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

struct Identity {
  OpenSslPointer<EVP_PKEY, EVP_PKEY_free> key;
  OpenSslPointer<X509, X509_free> certificate;
};

void check(bool succeeded) {
  if (!succeeded) fail(ErrorCode::internal, "cannot make a certificate: {}", take_openssl_reason());
}

uint64_t random_number() {
  uint64_t number = 0;
  check(RAND_bytes(reinterpret_cast<unsigned char*>(&number), sizeof number) == 1);
  return number;
}

/// With no issuer, it is an authority that signs itself.
Identity make_identity(const std::string& name, const Identity* issuer, int first_day,
                       int last_day) {
  Identity made;
  made.key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  made.certificate.reset(X509_new());
  check(made.key && made.certificate);
  const Identity& signer = issuer != nullptr ? *issuer : made;
  X509* certificate = made.certificate.get();
  check(X509_set_version(certificate, X509_VERSION_3) == 1);
  check(ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), random_number() | 1) == 1);
  check(X509_time_adj_ex(X509_getm_notBefore(certificate), first_day, 0, nullptr) != nullptr);
  check(X509_time_adj_ex(X509_getm_notAfter(certificate), last_day, 0, nullptr) != nullptr);
  check(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                   reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1,
                                   0) == 1);
  check(X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1);
  check(X509_set_pubkey(certificate, made.key.get()) == 1);

  X509V3_CTX context{};
  X509V3_set_ctx(&context, signer.certificate.get(), certificate, nullptr, nullptr, 0);
  const auto extend = [&](int id, const char* value) {
    const OpenSslPointer<X509_EXTENSION, X509_EXTENSION_free> extension{
        X509V3_EXT_conf_nid(nullptr, &context, id, value)};
    check(extension && X509_add_ext(certificate, extension.get(), -1) == 1);
  };
  extend(NID_subject_key_identifier, "hash");
  if (issuer == nullptr) {
    extend(NID_basic_constraints, "critical,CA:TRUE,pathlen:0");
    extend(NID_key_usage, "critical,keyCertSign");
  } else {
    extend(NID_authority_key_identifier, "keyid");
    extend(NID_basic_constraints, "critical,CA:FALSE");
    extend(NID_key_usage, "critical,digitalSignature");
    extend(NID_ext_key_usage, "serverAuth,clientAuth");
  }
  check(X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0);
  return made;
}

[[noreturn]] void fail_to_write(const fs::path& path, int number) {
  fail(ErrorCode::unavailable, "cannot write {}: {}", path.string(), system_reason(number));
}

/// Has its mode from the start, replaces nothing, and is added to `made` once it exists.
void write_new_file(const fs::path& path, mode_t mode, std::vector<fs::path>& made,
                    const std::function<int(BIO*)>& write) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) fail_to_write(path, errno);
  made.push_back(path);
  const OpenSslPointer<BIO, BIO_free> file{BIO_new_fd(descriptor, BIO_CLOSE)};
  if (!file) close(descriptor);
  if (!file || write(file.get()) != 1 || fsync(descriptor) != 0) fail_to_write(path, errno);
}

}  // namespace

void write_certificates(const fs::path& folder, int first_day, int last_day) {
  require(!folder.empty(), "certificates need a folder");
  const CertificateFiles files{folder};
  std::error_code failure;
  for (const fs::path& path : {files.authority, files.certificate, files.key}) {
    if (!fs::exists(fs::symlink_status(path, failure))) continue;
    fail(ErrorCode::already_exists,
         "{} exists, and a cluster may depend on it: choose another folder, or remove it",
         path.string());
  }
  fs::create_directories(folder, failure);
  if (failure) fail_to_write(folder, failure.value());

  ERR_clear_error();
  // The authority's key is never written, so nobody can sign another certificate with it.
  const std::string cluster = fmt::format("actorflow {:016x}", random_number());
  const Identity authority = make_identity(cluster + " authority", nullptr, first_day, last_day);
  const Identity task = make_identity(cluster + " task", &authority, first_day, last_day);
  std::vector<fs::path> made;
  try {
    write_new_file(files.key, 0600, made, [&](BIO* file) {
      return PEM_write_bio_PrivateKey(file, task.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
    write_new_file(files.certificate, 0644, made,
                   [&](BIO* file) { return PEM_write_bio_X509(file, task.certificate.get()); });
    write_new_file(files.authority, 0644, made, [&](BIO* file) {
      return PEM_write_bio_X509(file, authority.certificate.get());
    });
  } catch (const Error&) {
    ERR_clear_error();
    for (const fs::path& path : made) fs::remove(path, failure);
    throw;
  }
}

void make_certificates(const fs::path& folder, int days) {
  constexpr int most_days = 36500;
  require(days >= 1 && days <= most_days, "certificates last from 1 to {} days, not {}", most_days,
          days);
  // From yesterday, for machines whose clocks are behind.
  write_certificates(folder, -1, days);
}

}  // namespace actorflow
