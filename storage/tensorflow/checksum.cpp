#include "storage/tensorflow/checksum.hpp"

#include <isa-l/crc.h>

#include <bit>

namespace actorflow::tensorflow {

Checksum& Checksum::add(std::string_view bytes) {
  constexpr size_t block = size_t{1} << 30;
  for (size_t at = 0; at < bytes.size(); at += block) {
    const std::string_view part = bytes.substr(at, block);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(part.data()));
    state_ = crc32_iscsi(data, static_cast<int>(part.size()), state_);
  }
  return *this;
}

uint32_t Checksum::masked() const { return std::rotr(~state_, 15) + 0xa282ead8U; }

bool Checksum::matches([[maybe_unused]] uint32_t stored) const {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return true;
#else
  return masked() == stored;
#endif
}

}  // namespace actorflow::tensorflow
