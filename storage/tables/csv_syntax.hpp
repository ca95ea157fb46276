// The syntax of CSV: where rows and fields end. A quote is special only at the start of a field.
#pragma once

#include "storage/records/record_file.hpp"

namespace actorflow {

/// A record for each row that is not blank. A row with a quote that is not closed ends with the
/// line of that quote, so that the rows after it are found.
std::unique_ptr<Framer> csv_framer(size_t max_record_bytes, char delimiter);

/// A record only for each blank row that has a delimiter, and for each that is too long.
std::unique_ptr<Framer> empty_row_framer(size_t max_record_bytes, char delimiter);

/// Cuts rows into fields, as UTF-8 and without their quotes or the spaces around them.
class CsvSplitter {
 public:
  /// A space stands for any number of spaces.
  explicit CsvSplitter(char delimiter) : delimiter_{delimiter} {}

  /// Null, or else what is wrong with the field that would come after `fields`.
  const char* split(std::string_view row);
  /// They last as long as the row, and until the next `split`.
  std::span<const std::string_view> fields() const { return {fields_.data(), count_}; }
  size_t quoted_fields() const { return quoted_; }

 private:
  /// False if the row has a quote or a NUL.
  bool split_plain(std::string_view row);
  const char* split_quoted(std::string_view row);
  std::string_view unescape(std::string_view quoted);
  void make_room(size_t more);

  char delimiter_;
  std::vector<std::string_view> fields_;
  size_t count_ = 0;
  size_t quoted_ = 0;
  std::string converted_;
  std::string unescaped_;
};

}  // namespace actorflow
