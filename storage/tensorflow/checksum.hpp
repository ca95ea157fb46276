#pragma once

#include <cstdint>
#include <string_view>

namespace actorflow::tensorflow {

/// The CRC32C of bytes that arrive in pieces.
class Checksum {
 public:
  Checksum& add(std::string_view bytes);
  /// In the scrambled form in which TensorFlow's files store it.
  uint32_t masked() const;
  /// Always true in a build for fuzzing, which would otherwise get no further.
  bool matches(uint32_t stored) const;

 private:
  uint32_t state_ = ~uint32_t{0};
};

/// The one number below 2^32 whose eight bytes have this masked checksum.
uint32_t number_with_checksum(uint32_t masked);

}  // namespace actorflow::tensorflow
