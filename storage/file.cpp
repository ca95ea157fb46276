#include "storage/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <limits>
#include <thread>

#include "schema/fail.hpp"

namespace actorflow {
namespace {

namespace fs = std::filesystem;

fs::path lock_file_in(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    errno = error.value();
    fail_from_errno("create the folder", folder);
  }
  return folder / "lock";
}

void sync(const fs::path& path) {
  const FileDescriptor file{path, O_RDONLY};
  if (fsync(file.get()) != 0) fail_from_errno("sync", path);
}

}  // namespace

void fail_from_errno(std::string_view action, const fs::path& path) {
  const int number = errno;
  ErrorCode code = ErrorCode::unavailable;
  if (number == ENOENT) code = ErrorCode::not_found;
  if (number == ENOSPC || number == EDQUOT) code = ErrorCode::resource_exhausted;
  fail(code, "cannot {} {}: {}", action, path.string(), std::generic_category().message(number));
}

InputFile::InputFile(const fs::path& path) : name_{path} {
  gzFile file = gzopen(path.c_str(), "rbe");
  if (file == nullptr) fail_from_errno("open", path);
  file_.reset(file, gzclose);
  gzbuffer(file, 1U << 17);
}

size_t InputFile::read(void* data, size_t size) {
  const size_t count = gzfread(data, 1, size, file_.get());
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) fail_from_errno("read", name_);
  if (status == Z_BUF_ERROR) fail(ErrorCode::data_loss, "{}: the gzip data is truncated", name_);
  if (status != Z_OK) fail(ErrorCode::data_loss, "{}: the gzip data is damaged", name_);
  return count;
}

std::string InputFile::read(size_t size) {
  std::string bytes;
  std::array<char, 1U << 14> block{};
  while (const size_t count = read(block.data(), std::min(block.size(), size - bytes.size()))) {
    bytes.append(block.data(), count);
  }
  return bytes;
}

uint64_t InputFile::size_limit() const {
  constexpr uint64_t best_deflate_ratio = 1032;
  std::error_code error;
  const uint64_t size = fs::file_size(name_, error);
  if (error) return std::numeric_limits<uint64_t>::max();
  return gzdirect(file_.get()) != 0 ? size : size * best_deflate_ratio;
}

std::string read_file(const fs::path& path) {
  return InputFile{path}.read(std::numeric_limits<size_t>::max());
}

void replace_file(const fs::path& path, const std::function<void(const fs::path&)>& write) {
  const fs::path partial = fmt::format("{}.partial-{}", path.string(), gettid());
  try {
    write(partial);
    sync(partial);
    if (std::rename(partial.c_str(), path.c_str()) != 0) fail_from_errno("write", path);
  } catch (...) {
    std::error_code ignored;
    fs::remove(partial, ignored);
    throw;
  }
  sync_folder(path.parent_path());
}

void write_file(const fs::path& path, std::string_view bytes) {
  replace_file(path, [&](const fs::path& partial) {
    write_all({partial, O_WRONLY | O_CREAT | O_TRUNC}, bytes, path);
  });
}

size_t read_at(const FileDescriptor& file, void* data, size_t size, uint64_t offset,
               const fs::path& path) {
  size_t filled = 0;
  while (filled < size) {
    const ssize_t count = pread(file.get(), static_cast<char*>(data) + filled, size - filled,
                                static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_from_errno("read", path);
    filled += std::max<ssize_t>(count, 0);
  }
  return filled;
}

void write_all(const FileDescriptor& file, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t count = write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) fail_from_errno("write", path);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void sync_folder(const fs::path& path) { sync(path.empty() ? "." : path); }

void link_or_copy(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_hard_link(from, to, error);
  if (!error) return;
  fs::copy_file(from, to);
  sync(to);
}

FileDescriptor::FileDescriptor(const fs::path& path, int flags)
    : descriptor_{open(path.c_str(), flags | O_CLOEXEC, 0666)} {
  if (descriptor_ < 0) fail_from_errno("open", path);
}

FileDescriptor::~FileDescriptor() { close(descriptor_); }

FolderLock::FolderLock(const fs::path& folder) : file_{lock_file_in(folder), O_RDWR | O_CREAT} {
  // A process that was just killed holds its lock until the kernel has torn it down.
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::milliseconds{300};
  while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) fail_from_errno("lock", folder);
    if (std::chrono::steady_clock::now() >= give_up) {
      fail(ErrorCode::unavailable,
           "{} is in use by another process or session: stop that one, or use another folder",
           folder.string());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

}  // namespace actorflow
