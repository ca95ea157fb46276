#pragma once

#include "storage/records/record_file.hpp"

namespace actorflow {

/// So many bytes after any record of a chunk may be read, as vectorised parsers do.
inline constexpr size_t chunk_padding = 64;

/// Records that were read together.
struct RecordChunk {
  /// What they point into.
  std::shared_ptr<const void> memory{};
  std::vector<RawRecord> records{};
};

/// Frames a file, or a part of it, in memory that does not grow with the file.
class RecordReader {
 public:
  /// `to` is the offset of a mark, or `end_of_file`.
  RecordReader(std::shared_ptr<const RecordFile> file, const Mark& from, uint64_t to,
               size_t max_record_bytes, std::atomic<int64_t>* bytes_read = nullptr);

  /// At least one record, or none at the end. Damaged compression is one last damaged record.
  RecordChunk next();

 private:
  /// Fills the buffer and frames it. Returns what is wrong with the compression, if anything.
  const char* cut(char* buffer, size_t size, std::vector<RawRecord>& records);

  std::shared_ptr<const RecordFile> file_;
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<Framer> framer_;
  Mark at_;
  size_t max_record_bytes_;
  size_t last_count_ = 0;
  /// Read, but not yet part of a record.
  std::string rest_;
  bool ended_ = false;
};

/// Decodes the records that framing found whole, and lists the damage of both kinds.
Decoded decode_records(const RecordFile& file, std::span<const RawRecord> records);

}  // namespace actorflow
