// What the libFuzzer targets share. A reader may throw an `Error`, and must do nothing worse.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <actorflow/error.hpp>

namespace actorflow::fuzz {

inline constexpr size_t memory_limit = size_t{16} << 20;

/// Each target defines it.
void read(std::string_view bytes);

/// Rewrites this process's one file, which is alone in its folder.
inline std::filesystem::path as_file(std::string_view bytes) {
  struct Folder {
    Folder() { std::filesystem::create_directory(path); }
    ~Folder() { std::filesystem::remove_all(path); }
    std::filesystem::path path =
        std::filesystem::temp_directory_path() / ("actorflow-fuzz-" + std::to_string(getpid()));
  };
  static const Folder folder;
  std::filesystem::path file = folder.path / "input";
  std::filesystem::remove(file);
  std::ofstream{file, std::ios::binary} << bytes;
  return file;
}

}  // namespace actorflow::fuzz
