// What a file format supplies. Reading has two parts: framing finds where records lie, in order and
// cheaply; decoding makes tensors of them, in parallel, and only of those that a shard keeps.
#pragma once

#include <actorflow/data_files.hpp>

#include "storage/dataset/rows.hpp"
#include "storage/records/byte_source.hpp"

namespace actorflow {

/// A place between records, at which a new framer can begin.
struct Mark {
  /// In the bytes of `RecordFile::open`.
  uint64_t offset = 0;
  /// The records before it, damaged ones included.
  int64_t record = 0;
  /// From 1, for text.
  int64_t line = 1;
};

struct RawRecord {
  /// What is decoded: without the framing or the line break.
  std::string_view bytes{};
  /// Where it begins, with its framing.
  uint64_t offset = 0;
  int64_t line = 0;
  /// If it is not null, what is wrong with it, as a literal. Such a record is not decoded.
  const char* damage = nullptr;
};

/// Cuts bytes into records. What it finds must not depend on how the bytes were divided between
/// calls, nor on which of its records it began at. Damage is a record too, and never an exception.
class Framer {
 public:
  virtual ~Framer() = default;

  /// Appends the whole records at the front of `bytes`, which begin at `at`, and moves the offset
  /// and the line of `at` past what it has used. The rest comes again, with more after it. It must
  /// use something of `max_record_bytes + 64` bytes or more, and everything if `is_last`.
  virtual void cut(std::string_view bytes, bool is_last, Mark& at,
                   std::vector<RawRecord>& records) = 0;
};

struct Damage {
  /// Among the records that were decoded together.
  size_t index = 0;
  /// With the file and the place in it.
  std::string message;
};

struct Decoded {
  /// Those of the records that are whole. It has its columns even if there are none.
  Rows rows{};
  /// The others, in order.
  std::vector<Damage> damage{};
};

/// One file in one format, with its header read. Thread-safe.
class RecordFile {
 public:
  explicit RecordFile(DataFile file) : file_{std::move(file)} {}
  virtual ~RecordFile() = default;

  const DataFile& file() const { return file_; }

  /// Names the format, and whatever else decides where its records lie. It keys the index.
  virtual std::string framing() const = 0;
  /// After any header.
  virtual Mark first() const { return {}; }
  virtual std::unique_ptr<Framer> framer(size_t max_record_bytes) const = 0;
  /// None of `records` has `damage`.
  virtual Decoded decode(std::span<const RawRecord> records) const = 0;
  /// Such as "a.csv, line 12" or "a.tfrecord, offset 4096".
  virtual std::string place(const RawRecord& record) const = 0;

  /// Whether `open` gets to an offset without reading what is before it.
  virtual bool can_seek() const { return file_.compression() == Compression::none; }
  virtual std::unique_ptr<ByteSource> open(uint64_t from, uint64_t to,
                                           std::atomic<int64_t>* counter) const {
    return file_.open(from, to, counter);
  }
  /// The size and the number of its records, if all have one size: it then needs no index.
  struct FixedRecords {
    uint64_t size;
    int64_t count;
  };
  virtual std::optional<FixedRecords> fixed_records() const { return std::nullopt; }

 private:
  DataFile file_;
};

using RecordOpener = std::function<std::shared_ptr<const RecordFile>(const DataFile&)>;

/// The dataset of these files' records, with all its sharding, seeking and skipping. The first file
/// is opened here, and the others when they are needed.
Dataset record_dataset(const Files& files, Components components, RecordOpener open,
                       const ReadOptions& options);

}  // namespace actorflow
