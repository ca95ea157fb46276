#pragma once

#include <cstring>
#include <string_view>

#include "schema/fail.hpp"

namespace actorflow::tensorflow {

/// Takes values from the front of stored bytes. Throws `data_loss` if they run out.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_{bytes} {}

  bool at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) fail(ErrorCode::data_loss, "the data is truncated or damaged");
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

  /// Little-endian.
  template <std::integral T>
  T fixed() {
    T value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = fixed<uint8_t>();
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    fail(ErrorCode::data_loss, "a stored number is too long");
  }

 private:
  std::string_view rest_;
};

}  // namespace actorflow::tensorflow
