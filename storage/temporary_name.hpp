#pragma once

#include <filesystem>

namespace actorflow {

/// The name of a file that is being written. It is free at first, and again at the end.
class TemporaryName {
 public:
  explicit TemporaryName(std::filesystem::path path) : path_{std::move(path)} {
    // A kill may have left it linked to a file that is in use, which must not be truncated.
    std::filesystem::remove(path_);
  }
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName() {
    std::error_code ignored;
    std::filesystem::remove(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace actorflow
