// Reading a database's table files one by one. Each is synced before it enters the database's
// folder, so what the folder holds is what exists, to readers as to the next writer. The index only
// tells of files that are lost.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include <actorflow/error.hpp>

namespace rocksdb {
class DB;
class SstFileReader;
}  // namespace rocksdb

namespace actorflow::rocks {

/// An open table file, which stays readable when a writer drops it.
class SstFile {
 public:
  /// A file that the index lists. If it is missing or damaged, that shows in `get`.
  SstFile(std::filesystem::path path, std::string first_key, uint64_t size);
  /// Nothing if the file is missing, or too damaged to tell what it holds.
  static std::optional<SstFile> identify(const std::filesystem::path& path);

  const std::string& first_key() const { return first_key_; }
  const std::filesystem::path& path() const { return path_; }
  /// As the index gives it, or 0.
  uint64_t size() const { return size_; }
  /// Throws `data_loss` if it was missing, or too damaged to open.
  void require_open() const;
  /// Whether it is open, and has been neither deleted nor cut short since.
  bool is_in_place() const;
  /// Throws `data_loss` if the key is not there, or its value is damaged.
  std::string get(const std::string& key) const;

 private:
  std::filesystem::path path_;
  std::string first_key_;
  uint64_t size_;
  std::shared_ptr<rocksdb::SstFileReader> reader_;
  /// Why there is no reader.
  std::string damage_;
};

struct SstFiles {
  /// In the order of their keys.
  std::vector<SstFile> files;
  /// If there is any, lost files are not among `files`.
  std::optional<Error> index_damage{};
};

/// For the database's writer.
SstFiles open_files(rocksdb::DB& db);
/// For a reader: every file that the database had at some moment of the call. It does not wait for
/// a writer to hold still.
SstFiles open_files(const std::filesystem::path& path);

}  // namespace actorflow::rocks
