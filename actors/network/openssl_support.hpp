// Ownership and errors, for the files that call OpenSSL.
#pragma once

#include <openssl/err.h>

#include <memory>
#include <string>

namespace actorflow {

template <auto free>
struct OpenSslDeleter {
  void operator()(auto* object) const { free(object); }
};

template <class T, auto free>
using OpenSslPointer = std::unique_ptr<T, OpenSslDeleter<free>>;

/// The first failure on this thread's queue, which it empties.
inline std::string take_openssl_reason() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason given";
}

}  // namespace actorflow
