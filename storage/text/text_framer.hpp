#pragma once

#include "storage/records/record_file.hpp"
#include "storage/text/scan.hpp"

namespace actorflow {

/// Where a record of text ends.
struct TextRecordEnd {
  /// At a line break, or at the end of the text that was searched.
  size_t size = 0;
  int64_t inner_line_breaks = 0;
  /// Whether more text could give another answer.
  bool reached_end = false;
  bool is_blank = false;
  const char* damage = nullptr;
};

/// Frames records that end with a line break. `find` takes text that begins with a record, and
/// gives its `TextRecordEnd`.
template <class Find>
class TextFramer final : public Framer {
 public:
  TextFramer(size_t max_record_bytes, Find find)
      : limit_{std::min(max_record_bytes, std::string_view::npos - 2)}, find_{std::move(find)} {}

  void cut(std::string_view bytes, bool is_last, Mark& at,
           std::vector<RawRecord>& records) override {
    // A last CR may be half of a CRLF, so it waits for what follows.
    if (!is_last && bytes.ends_with('\r')) bytes.remove_suffix(1);
    const uint64_t base = at.offset;
    size_t used = 0;
    while (used < bytes.size()) {
      if (in_long_line_) {
        used = find_byte(bytes, used, '\n', '\r');
        if (used == bytes.size()) break;
        in_long_line_ = false;
      } else {
        // Looking just this far, whatever has been read, gives the same records every time.
        const std::string_view window = bytes.substr(used, limit_ + 1);
        const TextRecordEnd end = find_(window);
        if (end.reached_end && !is_last && window.size() <= limit_) break;
        in_long_line_ = end.size > limit_;
        if (in_long_line_) {
          records.push_back({{}, base + used, at.line, too_long});
        } else if (!end.is_blank) {
          records.push_back({window.substr(0, end.size), base + used, at.line, end.damage});
        }
        used += end.size;
        at.line += end.inner_line_breaks;
        if (in_long_line_) continue;
      }
      used = after_line_break(bytes, used);
      ++at.line;
    }
    at.offset = base + used;
  }

 private:
  static constexpr const char* too_long =
      "the record is longer than the limit, `max_record_bytes`, which is 64 MiB by default";

  size_t limit_;
  Find find_;
  /// Within a line that has been reported as too long.
  bool in_long_line_ = false;
};

inline constexpr const char* nul_damage =
    "it holds a NUL byte or a broken character, which text does not";

}  // namespace actorflow
