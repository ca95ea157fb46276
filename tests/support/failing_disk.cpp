#include "tests/support/failing_disk.hpp"

#include <rocksdb/file_system.h>

#include <map>
#include <mutex>

#include "storage/rocks.hpp"

namespace actorflow::test {

namespace fs = std::filesystem;
using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

/// It keeps track of syncs, and does not pass them on.
class FailingDisk::State final : public rocksdb::FileSystemWrapper {
 public:
  struct FileName {
    /// Links share it.
    std::shared_ptr<std::atomic<uintmax_t>> synced_bytes;
    bool is_synced = false;
  };

  State() : FileSystemWrapper{rocksdb::FileSystem::Default()} {}
  const char* Name() const override { return "FailingDisk"; }

  IOStatus attempt(const std::string& path) {
    const std::lock_guard lock{mutex};
    if (folder.empty() || !path.starts_with(folder) || operations_left-- > 0) return IOStatus::OK();
    struck = true;
    if (fault == Fault::full) return IOStatus::NoSpace(path, "No space left on device");
    folder.clear();
    return IOStatus::IOError(path, "Input/output error");
  }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override;
  IOStatus NewDirectory(const std::string& path, const IOOptions& options,
                        std::unique_ptr<rocksdb::FSDirectory>* directory,
                        IODebugContext* debug) override;

  IOStatus LinkFile(const std::string& from, const std::string& to, const IOOptions& options,
                    IODebugContext* debug) override {
    if (IOStatus status = attempt(to); !status.ok()) return status;
    add_name(from, to);
    return target()->LinkFile(from, to, options, debug);
  }
  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    if (IOStatus status = attempt(to); !status.ok()) return status;
    add_name(from, to);
    return target()->RenameFile(from, to, options, debug);
  }
  IOStatus DeleteFile(const std::string& path, const IOOptions& options,
                      IODebugContext* debug) override {
    if (IOStatus status = attempt(path); !status.ok()) return status;
    return target()->DeleteFile(path, options, debug);
  }

  std::mutex mutex;
  std::string folder;
  Fault fault = Fault::one_write;
  int operations_left = 0;
  bool struck = false;
  std::map<fs::path, FileName> names;

 private:
  void add_name(const std::string& from, const std::string& to) {
    const std::lock_guard lock{mutex};
    // The store itself links the files that it salvages, after they were synced.
    const bool is_known = names.contains(from) && fs::exists(from);
    if (is_known) names[to] = {names[from].synced_bytes, fs::exists(to)};
    if (!is_known) names.erase(to);
  }
};

namespace {

class FailingFile final : public rocksdb::FSWritableFileOwnerWrapper {
 public:
  FailingFile(std::unique_ptr<rocksdb::FSWritableFile> file, FailingDisk::State& disk,
              std::string path, std::shared_ptr<std::atomic<uintmax_t>> synced_bytes)
      : FSWritableFileOwnerWrapper{std::move(file)},
        disk_{disk},
        path_{std::move(path)},
        synced_bytes_{std::move(synced_bytes)} {}

  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  IODebugContext* debug) override {
    const IOStatus status = disk_.attempt(path_);
    const size_t size = status.ok() ? data.size() : data.size() / 2;
    bytes_ += size;
    const IOStatus written = target()->Append({data.data(), size}, options, debug);
    return status.ok() ? written : status;
  }
  IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                  const rocksdb::DataVerificationInfo& /*checksum*/,
                  IODebugContext* debug) override {
    return Append(data, options, debug);
  }
  IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    IOStatus status = disk_.attempt(path_);
    if (status.ok()) *synced_bytes_ = bytes_;
    return status;
  }
  IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
    return Sync(options, debug);
  }

 private:
  FailingDisk::State& disk_;
  std::string path_;
  std::shared_ptr<std::atomic<uintmax_t>> synced_bytes_;
  uintmax_t bytes_ = 0;
};

class FailingFolder final : public rocksdb::FSDirectoryWrapper {
 public:
  FailingFolder(std::unique_ptr<rocksdb::FSDirectory> folder, FailingDisk::State& disk,
                fs::path path)
      : FSDirectoryWrapper{std::move(folder)}, disk_{disk}, path_{std::move(path)} {}

  IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
    IOStatus status = disk_.attempt(path_);
    const std::lock_guard lock{disk_.mutex};
    for (auto& [path, name] : disk_.names)
      name.is_synced = name.is_synced || (status.ok() && path.parent_path() == path_);
    return status;
  }
  IOStatus FsyncWithDirOptions(const IOOptions& options, IODebugContext* debug,
                               const rocksdb::DirFsyncOptions& /*reason*/) override {
    return Fsync(options, debug);
  }

 private:
  FailingDisk::State& disk_;
  fs::path path_;
};

}  // namespace

IOStatus FailingDisk::State::NewWritableFile(const std::string& path,
                                             const rocksdb::FileOptions& options,
                                             std::unique_ptr<rocksdb::FSWritableFile>* file,
                                             IODebugContext* debug) {
  IOStatus status = attempt(path);
  if (status.ok()) status = target()->NewWritableFile(path, options, file, debug);
  if (!status.ok()) return status;
  const auto synced_bytes = std::make_shared<std::atomic<uintmax_t>>(0);
  *file = std::make_unique<FailingFile>(std::move(*file), *this, path, synced_bytes);
  const std::lock_guard lock{mutex};
  names[path] = {synced_bytes};
  return status;
}

IOStatus FailingDisk::State::NewDirectory(const std::string& path, const IOOptions& options,
                                          std::unique_ptr<rocksdb::FSDirectory>* directory,
                                          IODebugContext* debug) {
  IOStatus status = target()->NewDirectory(path, options, directory, debug);
  if (status.ok()) *directory = std::make_unique<FailingFolder>(std::move(*directory), *this, path);
  return status;
}

FailingDisk::FailingDisk() : state_{std::make_shared<State>()} {
  const std::shared_ptr environment = rocksdb::NewCompositeEnv(state_);
  environment_ = environment;
  rocks::use_environment(environment.get());
}

FailingDisk::~FailingDisk() { rocks::use_environment(nullptr); }

void FailingDisk::fail_after(int operations, Fault fault, const fs::path& folder) {
  const std::lock_guard lock{state_->mutex};
  state_->operations_left = operations;
  state_->fault = fault;
  state_->folder = folder;
}

bool FailingDisk::mend() {
  const std::lock_guard lock{state_->mutex};
  state_->folder.clear();
  return std::exchange(state_->struck, false);
}

void FailingDisk::drop_unsynced(bool names) {
  const std::lock_guard lock{state_->mutex};
  for (const auto& [path, name] : std::exchange(state_->names, {})) {
    if (names && !name.is_synced) fs::remove(path);
    if (fs::exists(path) && fs::file_size(path) > *name.synced_bytes)
      fs::resize_file(path, *name.synced_bytes);
  }
}

}  // namespace actorflow::test
