// The Cap'n Proto parts of what processes say to each other: the hello, and a message's header.
#pragma once

#include <chrono>

#include "schema/wire_message.hpp"

namespace actorflow {

/// Rises with any change to the frames or to the meaning of a message.
inline constexpr uint32_t protocol_version = 1;
/// What a connection starts with, in every version. The version and the hello's size follow.
inline constexpr std::string_view protocol_magic = "AFLOWNET";

struct WireHello {
  std::chrono::milliseconds peer_timeout{};
  bool uses_tls = false;
};

std::string encode_hello(const WireHello& hello, uint32_t version = protocol_version);

/// Gathers a hello from bytes that arrive in pieces, and holds a few hundred of them at most.
class HelloReader {
 public:
  /// Takes what it needs from the front of `bytes`. Throws `failed_precondition` as soon as they
  /// cannot be a hello of this version.
  std::optional<WireHello> read(std::string_view& bytes);

 private:
  bool fill(size_t size, std::string_view& bytes);

  std::string gathered_;
};

/// A tensor whose bytes follow the header.
struct WirePayload {
  /// Nothing for a tensor with no value.
  std::optional<TensorType> type{};
  size_t size = 0;
};

/// A field that travels as a payload, so that it is not copied and may have any size.
struct BulkField {
  std::string name;
  bool is_text = false;
};

/// Of a message, all but its payloads' bytes.
struct WireHeader {
  /// Without its tensors and its bulk fields.
  WireMessage message;
  /// The tensors, and then the bulk fields.
  std::vector<WirePayload> payloads;
  std::vector<BulkField> bulk_fields;
};

/// A payload's bytes, in the memory of its message. At most one of these is not empty.
struct PayloadView {
  std::string_view bytes{};
  std::span<const std::string> strings{};
};

struct EncodedHeader {
  /// The header's size in eight bytes, and the header.
  std::string bytes;
  std::vector<PayloadView> payloads;
  /// With the payloads.
  size_t frame_size = 0;
};

inline constexpr size_t most_header_bytes = size_t{1} << 30;

/// Throws if the message cannot travel, as one with a variant cannot.
EncodedHeader encode_header(const WireMessage& message);
/// `bytes` follow the size, and lie on an eight-byte boundary. Throws `data_loss` unless each
/// payload's size fits its type.
WireHeader decode_header(std::string_view bytes);

}  // namespace actorflow
