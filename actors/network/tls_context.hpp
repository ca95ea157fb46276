#pragma once

#include <filesystem>
#include <memory>

struct ssl_ctx_st;

namespace actorflow {

using TlsContext = std::shared_ptr<ssl_ctx_st>;

/// For TLS 1.3, in which both sides must show a certificate that the folder's authority signed.
/// Throws if a file is missing or malformed, or if a peer would refuse them.
TlsContext load_tls_context(const std::filesystem::path& folder);

}  // namespace actorflow
