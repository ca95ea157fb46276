#pragma once

#include <chrono>
#include <filesystem>

namespace actorflow {

/// The files of a folder of certificates, named as in a Kubernetes secret.
struct CertificateFiles {
  explicit CertificateFiles(const std::filesystem::path& folder)
      : authority{folder / "ca.crt"}, certificate{folder / "tls.crt"}, key{folder / "tls.key"} {}

  std::filesystem::path authority;
  std::filesystem::path certificate;
  std::filesystem::path key;
};

/// As `make_certificates`, valid between two days that are counted from now.
void write_certificates(const std::filesystem::path& folder, int first_day, int last_day);

}  // namespace actorflow
