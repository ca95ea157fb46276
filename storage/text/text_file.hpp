// What the formats that are text share: encodings, byte-order marks and line breaks.
#pragma once

#include "storage/records/record_file.hpp"

namespace actorflow {

/// `bytes` is UTF-8 or Windows-1252, which `as_utf8` tells apart piece by piece.
enum class Encoding { bytes, utf16le, utf16be, utf32le, utf32be };

/// A file's text. UTF-16 and UTF-32 are given as UTF-8, in which offsets are then counted.
class TextFile {
 public:
  /// Throws if the content is not text. An empty file is.
  explicit TextFile(DataFile file);

  /// After any byte-order mark.
  Mark first() const { return {.offset = start_}; }
  bool can_seek() const;
  std::unique_ptr<ByteSource> open(uint64_t from, uint64_t to, std::atomic<int64_t>* counter) const;
  /// Up to `size` bytes from `first()`, or as many as can be had.
  std::string head(size_t size) const;
  /// Such as ", GZIP, UTF-16LE", to follow the name of a format. Empty for a plain file.
  std::string description() const;

 private:
  DataFile file_;
  Encoding encoding_ = Encoding::bytes;
  uint64_t start_ = 0;
};

/// Gives `Base`, a `RecordFile` or a `TableFile`, the members that are the same for all text.
template <class Base>
class TextRecords : public Base {
 public:
  explicit TextRecords(const DataFile& file) : Base{file}, text_{file} {}

  const TextFile& text() const { return text_; }

  Mark first() const override { return text_.first(); }
  bool can_seek() const override { return text_.can_seek(); }
  std::unique_ptr<ByteSource> open(uint64_t from, uint64_t to,
                                   std::atomic<int64_t>* counter) const override {
    return text_.open(from, to, counter);
  }
  std::string place(const RawRecord& record) const override {
    return this->file().name() + ", line " + std::to_string(record.line);
  }

 private:
  TextFile text_;
};

/// `text` itself if it is valid UTF-8. Otherwise it is taken for Windows-1252, which includes
/// Latin-1, and converted into `scratch`.
std::string_view as_utf8(std::string_view text, std::string& scratch);

/// Whether lines of nothing but spaces and tabs are records.
enum class BlankLines { keep, drop };

/// A record for each line. LF, CRLF and CR each end one. A line with a NUL in it is damaged.
std::unique_ptr<Framer> line_framer(size_t max_record_bytes, BlankLines blank_lines);

}  // namespace actorflow
