#include "storage/sst_file.hpp"

#include <rocksdb/sst_file_reader.h>

#include <algorithm>
#include <map>

#include "schema/fail.hpp"
#include "storage/rocks.hpp"

namespace actorflow::rocks {
namespace {

namespace fs = std::filesystem;
using FilesByKey = std::map<std::string, SstFile>;

/// An iterator keeps a reference to its options.
const rocksdb::ReadOptions& reading() {
  static const rocksdb::ReadOptions options;
  return options;
}

/// Throws for a failure that says nothing about the file, such as too many open ones.
bool is_damage(const rocksdb::Status& status) {
  try {
    check(status);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::data_loss) throw;
  }
  return !status.ok();
}

/// Nothing if a writer took a file away before it was open.
std::optional<FilesByKey> try_to_open_all(const fs::path& folder) {
  FilesByKey files;
  for (const fs::path& path : table_files(folder)) {
    if (std::optional<SstFile> file = SstFile::identify(path)) {
      files.emplace(file->first_key(), *file);
    } else if (!fs::exists(fs::symlink_status(path))) {
      return std::nullopt;
    }
  }
  return files;
}

FilesByKey open_all(const fs::path& path) {
  const fs::path salvage = salvage_folder(path);
  for (;;) {
    const bool rebuilding = fs::exists(salvage);
    std::optional<FilesByKey> files = try_to_open_all(rebuilding ? salvage : path);
    if (files && rebuilding == fs::exists(salvage)) return *std::move(files);
  }
}

struct IndexAndFiles {
  /// Read first.
  std::vector<IndexEntry> index;
  std::optional<Error> index_damage;
  FilesByKey files;

  explicit IndexAndFiles(const fs::path& path) {
    try {
      index = read_index(path);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::data_loss) throw;
      if (!fs::exists(salvage_folder(path))) index_damage = error;
    }
    files = open_all(path);
  }

  bool lacks(const IndexEntry& entry) const {
    return !files.contains(entry.first_key) &&
           std::ranges::find(index, entry.first_key, &IndexEntry::first_key) != index.end();
  }

  SstFiles in_order() const {
    SstFiles all{{}, index_damage};
    for (const auto& entry : files) all.files.push_back(entry.second);
    return all;
  }
};

}  // namespace

SstFile::SstFile(fs::path path, std::string first_key, uint64_t size)
    : path_{std::move(path)},
      first_key_{std::move(first_key)},
      size_{size},
      reader_{std::make_shared<rocksdb::SstFileReader>(options())} {
  if (!is_damage(reader_->Open(path_))) return;
  reader_.reset();
  std::error_code missing;
  const bool truncated = fs::file_size(path_, missing) < size;
  damage_ = truncated ? "is truncated" : "fails its checksum";
  if (missing) damage_ = "is missing";
}

std::optional<SstFile> SstFile::identify(const fs::path& path) {
  SstFile file{path, "", 0};
  if (!file.reader_) return std::nullopt;
  const std::unique_ptr<rocksdb::Iterator> keys{file.reader_->NewIterator(reading())};
  keys->SeekToFirst();
  if (is_damage(keys->status()) || !keys->Valid()) return std::nullopt;
  file.first_key_ = keys->key().ToString();
  return file;
}

void SstFile::require_open() const {
  if (!reader_) fail(ErrorCode::data_loss, "{} {}", path_.string(), damage_);
}

bool SstFile::is_in_place() const {
  std::error_code missing;
  return reader_ && fs::file_size(path_, missing) >= size_ && !missing;
}

std::string SstFile::get(const std::string& key) const {
  require_open();
  const std::unique_ptr<rocksdb::Iterator> keys{reader_->NewIterator(reading())};
  keys->Seek(key);
  if (is_damage(keys->status()))
    fail(ErrorCode::data_loss, "{} fails its checksum", path_.string());
  if (!keys->Valid() || keys->key() != key)
    fail(ErrorCode::data_loss, "{} has no key {}", path_.string(), key);
  return keys->value().ToString();
}

SstFiles open_files(rocksdb::DB& db) {
  SstFiles all;
  for (const IndexEntry& entry : index_of(db))
    all.files.emplace_back(entry.file, entry.first_key, entry.size);
  return all;
}

SstFiles open_files(const fs::path& path) {
  const IndexAndFiles first{path};
  const auto is_lacking = [&](const IndexEntry& entry) { return first.lacks(entry); };
  if (!first.index_damage && std::ranges::none_of(first.index, is_lacking)) return first.in_order();

  // A writer takes a file off the index before it deletes it. So one that is still listed after it
  // was not found is lost, and was not dropped.
  IndexAndFiles second{path};
  if (!first.index_damage) second.index_damage.reset();
  for (const IndexEntry& entry : second.index) {
    if (first.lacks(entry) && second.lacks(entry))
      second.files.emplace(entry.first_key, SstFile{entry.file, entry.first_key, entry.size});
  }
  return second.in_order();
}

}  // namespace actorflow::rocks
