#include "storage/tensorflow/checksum.hpp"

#include <isa-l/crc.h>

#include <bit>

namespace actorflow::tensorflow {

namespace {

constexpr uint32_t mask_delta = 0xa282ead8U;

}  // namespace

Checksum& Checksum::add(std::string_view bytes) {
  constexpr size_t block = size_t{1} << 30;
  for (size_t at = 0; at < bytes.size(); at += block) {
    const std::string_view part = bytes.substr(at, block);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(part.data()));
    state_ = crc32_iscsi(data, static_cast<int>(part.size()), state_);
  }
  return *this;
}

uint32_t Checksum::masked() const { return std::rotr(~state_, 15) + mask_delta; }

bool Checksum::matches([[maybe_unused]] uint32_t stored) const {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
  return true;
#else
  return masked() == stored;
#endif
}

uint32_t number_with_checksum(uint32_t masked) {
  // The CRC's register is run backwards, a bit at a time. No library does that.
  constexpr uint32_t polynomial = 0x82f63b78U;
  uint32_t state = ~std::rotl(masked - mask_delta, 15);
  for (int bit = 0; bit < 64; ++bit)
    state = state >> 31 != 0 ? (state ^ polynomial) << 1 | 1U : state << 1;
  return ~state;
}

}  // namespace actorflow::tensorflow
