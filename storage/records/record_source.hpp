#pragma once

#include <mutex>

#include "storage/dataset/stage.hpp"
#include "storage/records/record_index.hpp"

namespace actorflow {

/// A run of one file's records.
struct Piece {
  size_t file = 0;
  /// The marks around it. Nothing stands for the file's first.
  std::optional<Mark> from{};
  uint64_t to = end_of_file;
  int64_t first_record = 0;
  /// Unknown for a file that has no index.
  std::optional<int64_t> end_record{};
};

/// A dataset's files, which every replica's stage shares. Each is opened, and indexed, when that is
/// first needed. Thread-safe.
class RecordSource {
 public:
  RecordSource(Files files, RecordOpener open, ReadOptions options);

  const FileSizes& sizes() const { return sizes_; }
  const ReadOptions& options() const { return options_; }
  /// All that gives an offset or a record's number its meaning.
  uint64_t fingerprint() const { return fingerprint_; }

  std::shared_ptr<const RecordFile> file(size_t index) const;
  /// Throws unless the file still has its size.
  void require_unchanged(size_t index) const;
  /// Names a file that cannot seek, and says why. Empty if all can.
  std::string unseekable() const;

  // For files that can seek.

  int64_t record_count(const std::stop_token& stop) const;
  /// Those that hold the records from `begin` up to `end`, counted across the files.
  std::vector<Piece> range(int64_t begin, int64_t end, const std::stop_token& stop) const;

  /// Cuts up the pieces of large files that can seek, so that they can be read in any order.
  std::vector<Piece> divided(const std::vector<Piece>& pieces, const std::stop_token& stop) const;

 private:
  const RecordIndex& index(size_t file, const std::stop_token& stop) const;

  Files files_;
  RecordOpener open_;
  ReadOptions options_;
  FileSizes sizes_;
  uint64_t total_bytes_ = 0;
  uint64_t fingerprint_ = 0;

  mutable std::recursive_mutex mutex_;
  mutable std::vector<std::shared_ptr<const RecordFile>> opened_;
  mutable std::vector<RecordIndex> indexes_;
};

}  // namespace actorflow
