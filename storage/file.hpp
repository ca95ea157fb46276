// Files and folders. Every error names its path.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

struct gzFile_s;

namespace actorflow {

/// Reads a file from start to end, decompressing it if its content is gzip.
class InputFile {
 public:
  explicit InputFile(const std::filesystem::path& path);

  /// Fewer than `size` bytes only at the end of the file. Throws `data_loss` for damaged gzip.
  size_t read(void* data, size_t size);
  /// Up to `size` bytes, in memory that grows only as they arrive.
  std::string read(size_t size);
  /// No more than this can be read in all, however well the file is compressed.
  uint64_t size_limit() const;

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  std::shared_ptr<gzFile_s> file_;
};

std::string read_file(const std::filesystem::path& path);

/// Has `write` make a file under a temporary name, then syncs it and moves it to `path`.
void replace_file(const std::filesystem::path& path,
                  const std::function<void(const std::filesystem::path&)>& write);
/// Atomic and durable.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Makes the folder's list of names durable.
void sync_folder(const std::filesystem::path& path);
void link_or_copy(const std::filesystem::path& from, const std::filesystem::path& to);

/// Throws what `errno` says about `path`.
[[noreturn]] void fail_from_errno(std::string_view action, const std::filesystem::path& path);

class FileDescriptor {
 public:
  FileDescriptor(const std::filesystem::path& path, int flags);
  FileDescriptor(const FileDescriptor&) = delete;
  FileDescriptor& operator=(const FileDescriptor&) = delete;
  ~FileDescriptor();

  int get() const { return descriptor_; }

 private:
  int descriptor_;
};

/// Fewer than `size` bytes only at the end of the file. `path` is for errors.
size_t read_at(const FileDescriptor& file, void* data, size_t size, uint64_t offset,
               const std::filesystem::path& path);
void write_all(const FileDescriptor& file, std::string_view bytes,
               const std::filesystem::path& path);

/// Exclusive use of a folder, which it creates. The kernel frees the lock if the process dies.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);

 private:
  FileDescriptor file_;
};

}  // namespace actorflow
