// A TFRecord is a length, the checksum of that, a payload, and the checksum of that.
#pragma once

#include "storage/records/record_file.hpp"

namespace actorflow {

inline constexpr size_t tfrecord_header_bytes = 12;
inline constexpr size_t tfrecord_footer_bytes = 4;

/// The bytes of each record are its payload and the payload's checksum, which is not checked.
/// `too_long` is the damage of a record past the limit. A length past `most_file_bytes` is false.
std::unique_ptr<Framer> tfrecord_framer(size_t max_record_bytes, const char* too_long,
                                        uint64_t most_file_bytes);

/// Whether the header of a record lies anywhere in these bytes.
bool holds_tfrecord(std::string_view bytes);

}  // namespace actorflow
