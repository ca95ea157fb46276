// Messages to and from a stream of bytes. A frame is the size of a header in eight bytes, the
// header, and the bytes of each payload. A size of 0 is a heartbeat.
#pragma once

#include "schema/wire_header.hpp"

namespace actorflow {

/// The bytes of one frame, in pieces that lie in the message's own memory.
class FrameEncoder {
 public:
  /// Throws as `encode_header` does.
  explicit FrameEncoder(WireMessage message);
  /// Of exactly these bytes, such as a hello's.
  explicit FrameEncoder(std::string bytes);
  static FrameEncoder heartbeat() { return FrameEncoder{std::string(sizeof(uint64_t), '\0')}; }

  size_t size() const { return header_.frame_size; }
  bool is_done() const { return given_ == size(); }
  /// Requires `!is_done()`. A piece of eight bytes or fewer lasts until the next call, and any
  /// other until the encoder is moved or destroyed.
  std::string_view next();

 private:
  std::string_view next_of_payload();

  WireMessage message_;
  EncodedHeader header_;
  size_t given_ = 0;
  size_t payload_ = 0;
  /// Of the string that is next, once it has been given.
  std::optional<uint64_t> length_;
};

/// Rebuilds messages from bytes that arrive in pieces, with work in proportion to each piece.
class FrameReader {
 public:
  /// The allocator may be null.
  FrameReader(detail::Allocator* allocator, size_t most_message_bytes)
      : allocator_{allocator}, most_bytes_{most_message_bytes} {}

  /// Takes from the front of `bytes`, up to the end of a message. Throws `data_loss` for what is
  /// malformed and `resource_exhausted` for what is too large, and is then of no more use.
  std::optional<WireMessage> read(std::string_view& bytes);

  /// Where the next bytes belong, if that is in a tensor. A caller may put them there itself.
  std::span<char> destination() const { return destination_; }
  /// The first `size` bytes of the destination have been filled.
  std::optional<WireMessage> advance(size_t size);

 private:
  std::optional<uint64_t> read_length(std::string_view& bytes);
  std::optional<WireMessage> read_header(std::string_view& bytes);
  std::optional<WireMessage> read_strings(std::string_view& bytes);
  void check_size() const;
  std::optional<WireMessage> start_next_payload();
  WireMessage finish();

  detail::Allocator* allocator_;
  size_t most_bytes_;

  uint64_t length_ = 0;
  size_t length_filled_ = 0;
  size_t header_missing_ = 0;
  std::string header_bytes_;
  /// Its message's tensors are the payloads that have begun.
  std::optional<WireHeader> header_;
  std::span<char> destination_;

  /// Of a string tensor, which grows as its bytes arrive.
  std::vector<std::string> strings_;
  size_t strings_missing_ = 0;
  size_t text_missing_ = 0;
};

}  // namespace actorflow
