// The bytes of a data file, decompressed.
#pragma once

#include <atomic>
#include <filesystem>
#include <limits>
#include <memory>

namespace actorflow {

enum class Compression { none, gzip, zlib };

/// "NONE", "GZIP" or "ZLIB".
std::string_view to_string(Compression compression);

inline constexpr uint64_t end_of_file = std::numeric_limits<uint64_t>::max();

class ByteSource {
 public:
  virtual ~ByteSource() = default;
  /// At least one byte, or 0 at the end. Damaged or truncated compression throws `data_loss`, with
  /// no path in the message, once the bytes before it have been given.
  virtual size_t read(char* data, size_t size) = 0;
};

/// A regular file, whose content has told how it is compressed. It holds no descriptor.
class DataFile {
 public:
  /// Throws, saying what to do, for a format that is known but not read, such as Parquet.
  explicit DataFile(const std::filesystem::path& path);

  const std::string& name() const { return name_; }
  /// As stored.
  uint64_t size() const { return size_; }
  Compression compression() const { return compression_; }

  /// The decompressed bytes from `from` up to `to`. What is read from disk is added to `counter`.
  std::unique_ptr<ByteSource> open(uint64_t from = 0, uint64_t to = end_of_file,
                                   std::atomic<int64_t>* counter = nullptr) const;
  /// The first `size` of them, or as many as can be had.
  std::string head(size_t size) const;

 private:
  std::string name_;
  uint64_t size_ = 0;
  Compression compression_ = Compression::none;
};

/// Whether these bytes begin with a TFRecord's length and its checksum.
bool starts_with_tfrecord(std::string_view bytes);

}  // namespace actorflow
