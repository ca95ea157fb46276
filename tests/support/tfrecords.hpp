// TFRecords made without the library's writer, and datasets read to their end.
#pragma once

#include <bit>
#include <random>

#include <actorflow/data_files.hpp>

#include "tests/support/support.hpp"

namespace actorflow::test {

using Strings = std::vector<std::string>;

inline std::string little_endian(uint64_t number, int size) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

inline std::string with_checksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (0x82f63b78U * (crc & 1));
  }
  return bytes + little_endian(std::rotr(~crc, 15) + 0xa282ead8U, 4);
}

inline std::string tfrecord_header(uint64_t length) {
  return with_checksum(little_endian(length, 8));
}

inline std::string as_tfrecords(const Strings& payloads) {
  std::string bytes;
  for (const std::string& payload : payloads)
    bytes += tfrecord_header(payload.size()) + with_checksum(payload);
  return bytes;
}

/// Flips, removes, repeats or blanks a few bytes.
inline std::string mutated(std::string bytes, std::mt19937& random) {
  for (size_t changes = 1 + random() % 3; changes > 0 && !bytes.empty(); --changes) {
    const size_t at = random() % bytes.size();
    const size_t size = 1 + random() % 30;
    switch (random() % 5) {
      case 0:
        bytes.erase(at, size);
        break;
      case 1:
        bytes.insert(at, bytes.substr(random() % bytes.size(), size));
        break;
      case 2:
        bytes.replace(at, size, size, '\0');
        break;
      default:
        bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
    }
  }
  return bytes;
}

struct WholePass {
  explicit WholePass(const Dataset& dataset) {
    DatasetIterator iterator = dataset.iterator();
    while (std::optional<Tensors> element = iterator.next()) elements.push_back(*element);
    skipped = iterator.stats().skipped;
  }

  /// The values of one component, of one element after another.
  template <class T = std::string>
  std::vector<T> values(size_t component = 0) const {
    std::vector<T> all;
    for (const Tensors& element : elements) {
      for (const T& value : element[component].values<T>()) all.push_back(value);
    }
    return all;
  }

  std::vector<Tensors> elements;
  int64_t skipped = 0;
};

}  // namespace actorflow::test
