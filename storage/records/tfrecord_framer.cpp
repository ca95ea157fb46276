#include "storage/records/tfrecord_framer.hpp"

#include <cstring>
#include <queue>

#include "storage/tensorflow/checksum.hpp"

namespace actorflow {
namespace {

using tensorflow::Checksum;

constexpr size_t header = tfrecord_header_bytes;
constexpr size_t footer = tfrecord_footer_bytes;
/// No file has a longer record, and no sum of such lengths overflows.
constexpr uint64_t longest_record = uint64_t{1} << 40;

template <class T>
T load(std::string_view bytes, size_t at) {
  T value;
  std::memcpy(&value, bytes.data() + at, sizeof value);
  return value;
}

bool has_checksum(std::string_view bytes, size_t at, size_t size) {
  return Checksum{}.add({bytes.data() + at, size}).masked() == load<uint32_t>(bytes, at + size);
}

bool is_header(std::string_view bytes, size_t at) {
  if (at + header > bytes.size()) return false;
  const auto length = load<uint64_t>(bytes, at);
  if (length > longest_record || (length == 0 && load<uint32_t>(bytes, at + 8) == 0)) return false;
  return has_checksum(bytes, at, sizeof length);
}

uint64_t end_of_record(std::string_view bytes, size_t at) {
  return at + header + load<uint64_t>(bytes, at) + footer;
}

/// Finds the next record in bytes that begin with a damaged header, or somewhere after one.
///
/// A header is not enough, since a payload may hold TFRecords. The proof is the damaged record's
/// own checksum, which is tried before each header and at the ends that the damaged header
/// suggests. If the payload is damaged too, the first whole record is taken that does not seem to
/// be nested.
class RecordSearch {
 public:
  RecordSearch(std::string_view bytes, bool at_damaged_header, bool reaches_end)
      : bytes_{bytes}, at_damaged_header_{at_damaged_header}, reaches_end_{reaches_end} {}

  /// An answer that more bytes would not change, or nothing.
  std::optional<size_t> scan() {
    const std::array<uint64_t, 2> hints = suggested_ends();
    for (size_t at = 0; at <= bytes_.size(); ++at) {
      const bool is_end = reaches_end_ && at == bytes_.size();
      if (!reaches_end_ && at + header > bytes_.size()) break;
      const bool found = (at > 0 || !at_damaged_header_) && is_header(bytes_, at);
      if (!found && !is_end && at != hints[0] && at != hints[1]) continue;
      // Stray bytes that are fewer than a header hide no payload.
      if (at_damaged_header_ && ((found && at < header) || payload_ends_before(at))) return at;
      if (found && !note_header(at)) {
        bytes_ = bytes_.substr(0, at + header);
        reaches_end_ = false;
        return guess();
      }
    }
    return std::nullopt;
  }

  /// After `scan`, the likeliest of the headers that it has met.
  std::optional<size_t> guess() const {
    int broken = 0;
    for (auto next = headers_.begin(); next != headers_.end();) {
      if (broken < most_breaks && is_broken(*next)) {
        ++broken;
        ++next;
      } else if (const std::optional<size_t> outer_end = end_of_enclosing_record(*next)) {
        next = std::lower_bound(next, headers_.end(), *outer_end);
      } else {
        return *next;
      }
    }
    return std::nullopt;
  }

 private:
  /// A search passes only so many places where another could begin, so all take linear time.
  static constexpr int most_breaks = 16;

  /// Where the record ends if only the length's checksum is damaged, or only the length.
  std::array<uint64_t, 2> suggested_ends() const {
    if (!at_damaged_header_ || bytes_.size() < header) return {end_of_file, end_of_file};
    const uint64_t stored = std::min(load<uint64_t>(bytes_, 0), longest_record);
    const uint64_t implied = tensorflow::number_with_checksum(load<uint32_t>(bytes_, 8));
    return {header + stored + footer, header + implied + footer};
  }

  bool payload_ends_before(size_t at) {
    if (at < header + footer) return false;
    payload_.add(bytes_.substr(summed_, at - footer - summed_));
    summed_ = at - footer;
    return payload_.masked() == load<uint32_t>(bytes_, summed_);
  }

  /// False once too many records have been followed by something else.
  bool note_header(size_t at) {
    for (; !ends_.empty() && ends_.top() <= at; ends_.pop())
      breaks_ += ends_.top() + header <= at ? 1 : 0;
    ends_.push(end_of_record(bytes_, at));
    headers_.push_back(at);
    return breaks_ < most_breaks;
  }

  bool is_broken(size_t at) const {
    const uint64_t end = end_of_record(bytes_, at);
    if (end > bytes_.size()) return reaches_end_;
    return !has_checksum(bytes_, at + header, end - footer - at - header);
  }

  /// Records that end a payload are followed by its checksum, and only then by a header.
  std::optional<size_t> end_of_enclosing_record(uint64_t at) const {
    while (is_header(bytes_, at)) at = end_of_record(bytes_, at);
    at += footer;
    if (is_header(bytes_, at) || (reaches_end_ && at == bytes_.size())) return at;
    return std::nullopt;
  }

  std::string_view bytes_;
  bool at_damaged_header_;
  bool reaches_end_;
  /// Of the bytes from the end of the damaged header up to `summed_`.
  Checksum payload_;
  size_t summed_ = header;
  std::vector<size_t> headers_;
  /// Those of the records at `headers_` that the scan has not passed, nearest first.
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> ends_;
  int breaks_ = 0;
};

class TFRecordFramer final : public Framer {
 public:
  TFRecordFramer(size_t max_record_bytes, const char* too_long, uint64_t most_file_bytes)
      : limit_{std::min<uint64_t>(max_record_bytes, longest_record)},
        too_long_{too_long},
        most_file_bytes_{std::min(most_file_bytes, longest_record)} {}

  void cut(std::string_view bytes, bool is_last, Mark& at,
           std::vector<RawRecord>& records) override {
    while (!bytes.empty()) {
      const State before = state_;
      size_t used = 0;
      if (state_ == State::at_record) {
        used = take_record(bytes, is_last, at.offset, records);
      } else {
        used = state_ == State::in_long_record ? pass_long_record(bytes) : search(bytes, is_last);
      }
      if (used == 0 && state_ == before) return;
      bytes.remove_prefix(used);
      at.offset += used;
    }
  }

 private:
  enum class State { at_record, in_long_record, at_damaged_header, lost };

  size_t take_record(std::string_view bytes, bool is_last, uint64_t offset,
                     std::vector<RawRecord>& records) {
    const auto damaged = [&](const char* damage, State next, size_t used) {
      records.push_back({.offset = offset, .damage = damage});
      state_ = next;
      return used;
    };
    if (bytes.size() < header) {
      return is_last
                 ? damaged("the file is truncated inside a record's header", state_, bytes.size())
                 : 0;
    }
    if (!has_checksum(bytes, 0, sizeof(uint64_t))) {
      return damaged(offset == 0 ? "this is no TFRecord file, or its first length is damaged"
                                 : "the record's length does not match its checksum",
                     State::at_damaged_header, 0);
    }
    const auto length = load<uint64_t>(bytes, 0);
    if (length > limit_) {
      if (length > most_file_bytes_ || offset + length > most_file_bytes_)
        return damaged(too_long_, State::at_damaged_header, 0);
      left_to_pass_ = length + footer;
      return damaged(too_long_, State::in_long_record, header);
    }
    if (header + length + footer > bytes.size())
      return is_last ? damaged("the file is truncated inside a record", state_, bytes.size()) : 0;
    records.push_back({.bytes = {bytes.data() + header, length + footer}, .offset = offset});
    return header + length + footer;
  }

  size_t pass_long_record(std::string_view bytes) {
    const size_t used = std::min<uint64_t>(left_to_pass_, bytes.size());
    left_to_pass_ -= used;
    if (left_to_pass_ == 0) state_ = State::at_record;
    return used;
  }

  /// Looks as far as the header that would follow the longest record.
  size_t search(std::string_view bytes, bool is_last) {
    const size_t reach = header + limit_ + footer + header;
    const bool sees_all = is_last || bytes.size() > reach;
    // Each search starts afresh, so it waits for twice the bytes of the last.
    if (!sees_all && bytes.size() < 2 * searched_) return 0;
    const bool reaches_end = is_last && bytes.size() <= reach;
    RecordSearch search{bytes.substr(0, reach), state_ == State::at_damaged_header, reaches_end};
    std::optional<size_t> next = search.scan();
    if (!next && !sees_all) {
      searched_ = bytes.size();
      return 0;
    }
    if (!next) next = search.guess();
    searched_ = 0;
    state_ = next ? State::at_record : State::lost;
    return next.value_or(reaches_end ? bytes.size() : reach - header + 1);
  }

  uint64_t limit_;
  const char* too_long_;
  uint64_t most_file_bytes_;
  State state_ = State::at_record;
  uint64_t left_to_pass_ = 0;
  size_t searched_ = 0;
};

}  // namespace

std::unique_ptr<Framer> tfrecord_framer(size_t max_record_bytes, const char* too_long,
                                        uint64_t most_file_bytes) {
  return std::make_unique<TFRecordFramer>(max_record_bytes, too_long, most_file_bytes);
}

bool holds_tfrecord(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); ++at) {
    if (is_header(bytes, at)) return true;
  }
  return false;
}

}  // namespace actorflow
